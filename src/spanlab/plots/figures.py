"""Every figure by name, saved beside its table and redrawn from it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from spanlab import store
from spanlab.corpora.sheets import from_text
from spanlab.errors import unknown
from spanlab.plots.charts import BOOTSTRAP, cloud, curves, dots, ratios, scatter
from spanlab.plots.style import Plot
from spanlab.plots.tables import write_csv

_ONE_SEED = f"{BOOTSTRAP} One training seed for each system."
_SEEDS = "Bars are 95% intervals over documents and, where there are several, seeds."
_NUMBERS = ("value", "low", "high", "speed", "tokens")

FIGURES: dict[str, Callable[[pd.DataFrame], Plot]] = {
    "seen-share": partial(
        dots,
        title="How many evaluation mentions were seen in training?",
        axis="Share of evaluation mentions seen, ignoring case and accents",
        row="label",
        hue="training",
    ),
    "mention-lengths": partial(
        curves,
        title="How long are the mentions?",
        axis="Share of mentions",
        x="words in the mention",
        hue="split",
        panel="label",
    ),
    "tagger-f1": partial(
        dots,
        title="Which tagger finds the mentions?",
        axis="Strict entity F1",
        row="system",
        panel="label",
        method=_ONE_SEED,
    ),
    "seen-recall": partial(
        dots,
        title="Recall on mentions that each system has and has not seen",
        axis="Strict recall",
        row="system",
        panel="label",
        hue="mentions",
        method=_ONE_SEED,
    ),
    "ablation": partial(
        dots,
        title="What does each part add to the BiLSTM-CRF?",
        axis="Change in strict F1",
        row="system",
        panel="label",
        reference=0,
        method="Differences from the full model. Bars are 95% paired bootstrap intervals over "
        "documents. A seed row is the full model, trained again.",
    ),
    "training-curves": partial(
        curves,
        title="Early stopping on the held-out training slice",
        axis="Strict F1 on the tuning slice",
        x="epoch",
        hue="system",
        method="The best epoch is kept; the evaluation split plays no part.",
    ),
    "token-entity": partial(
        dots,
        title="The same predictions, scored by token and by entity",
        axis="F1",
        row="measure",
        hue="system",
        method=f"{_ONE_SEED} Subword scores are of a transformer's own pieces.",
    ),
    "words-and-mentions": partial(
        curves,
        title="Words found against whole mentions found",
        axis="Share right",
        x="words in the mention",
        hue="unit",
        panel="system",
    ),
    "pieces-per-word": partial(
        dots,
        title="How finely does each tokenizer cut the words?",
        axis="Pieces per word",
        row="tokenizer",
        hue="words",
        reference=1,
    ),
    "fragmentation-recall": partial(
        curves,
        title="Is a mention cut into more pieces missed more often?",
        axis="Strict recall",
        x="pieces per word",
        hue="system",
        panel="mentions",
        heading="{} mentions",
        method=f"{BOOTSTRAP} Every system is grouped by the transformer's pieces; a band "
        "includes its upper end, and needs 10 mentions to be shown.",
    ),
    "linking-accuracy": partial(
        dots,
        title="Which linker gives gold mentions their codes?",
        axis="Accuracy",
        row="linker",
        panel="mentions",
        heading="{} mentions",
        method=f"{BOOTSTRAP} Labels that only ever have one code are left out. Linkers also "
        "learn from training mentions without text.",
    ),
    "end-to-end": partial(
        dots,
        title="From raw text to codes",
        axis="Strict F1",
        row="system",
        panel="label",
        method=_ONE_SEED,
    ),
    "error-sources": partial(
        dots,
        title="Is a code lost by the tagger or by the linker?",
        axis="Share of gold mentions",
        row="cause",
        panel="mentions",
        heading="{} mentions",
        hue="linker",
    ),
    "error-distances": partial(
        dots,
        title="How far up the taxonomy do the wrong answers lie?",
        axis="Errors for each 100 gold mentions",
        row="error",
        hue="linker",
        method=f"{BOOTSTRAP} Levels count from the right taxon to the nearest ancestor that the "
        "answer shares.",
    ),
    "link-calibration": partial(
        curves,
        title="Is a linker right as often as it says?",
        axis="Share",
        x="confidence",
        hue="measure",
        panel="linker",
        method=f"{BOOTSTRAP} Only mentions unseen in training, and no abstentions.",
    ),
    "svm-causes": partial(
        curves,
        title="Is it alpha or the input that sinks the paper's SVM?",
        axis="Accuracy on the tuning slice",
        x="log10 of alpha",
        hue="classes",
        panel="reads",
        heading="It reads {}",
        method="All labels count. The paper searched alpha from 0.01 up. One fit a point.",
    ),
    "paper-linkers": partial(
        dots,
        title="The papers' linkers on gold mentions",
        axis="Accuracy",
        row="linker",
        panel="mentions",
        method=f"{_ONE_SEED} The LEAK row knows the evaluation mentions' codes.",
    ),
    "impact-evidence": partial(
        dots,
        title="Which mentions are evidence of clinical impact?",
        axis="F1 by mention",
        row="axis",
        panel="held out",
        heading="Held out: {}",
        hue="method",
        method="Five-fold cross-validation. Bars are 95% bootstrap intervals over sentences or "
        "cases. This is not the official score by document.",
    ),
    "always-no": partial(
        curves,
        title='What does always answering "No" score?',
        axis="Score",
        x="cases with a finding",
        hue="measure",
        method="Made-up answers, not a corpus.",
    ),
    "adaptation-loss": partial(
        curves,
        title="Does the encoder learn the domain's language?",
        axis="Held-out masked-language loss",
        x="thousands of subwords read",
        hue="system",
        method="The text is a slice of the unlabelled pool that adaptation does not train on.",
    ),
    "backbone-levels": partial(
        dots,
        title="Vaca-Serrano's recipe on each backbone, by token and by entity",
        axis="F1",
        row="system",
        hue="measure",
        method=_ONE_SEED,
    ),
    "search-history": partial(
        curves,
        title="How far does the search get?",
        axis="Token macro-F1 on the tuning slice",
        x="trial",
        hue="trials",
        panel="search",
        joined=["best so far"],
        method="A trial's score is that of its best epoch. The evaluation split plays no part.",
    ),
    "search-importance": partial(
        dots,
        title="Which settings decide a trial's score?",
        axis="Share of the importance",
        row="setting",
        hue="search",
        method="Optuna's estimate from all trials. It has no interval.",
    ),
    "ensemble-runs": partial(
        dots,
        title="Vaca-Serrano's five submitted runs, and the same five with our members",
        axis="Strict score",
        row="run",
        panel="measure",
        hue="source",
        method=f"{_SEEDS} The paper's members are other encoders, trained on 1,500 cases.",
    ),
    "training-units": partial(
        dots,
        title="Does the length of a training example matter?",
        axis="Strict F1 on a held-out quarter of the training texts",
        row="trained on",
        hue="source",
        method="Bars are 95% t intervals over the splits. The paper scored its own tags.",
    ),
    "reading-lengths": partial(
        dots,
        title="How much text should a tagger read at once?",
        axis="Strict entity F1",
        row="read at once",
        hue="source",
        method=f"{_SEEDS} Every model was trained on single sentences.",
    ),
    "rule-ablation": partial(
        dots,
        title="What does each of ParTNER's post-processing steps add?",
        axis="Strict entity F1",
        row="post-processing",
        panel="source",
        method=f"{_SEEDS} word-labels is trained on labels made as in the authors' code.",
    ),
    "error-types": partial(
        dots,
        title="Which errors does each system make?",
        axis="Errors for each 100 gold mentions",
        row="type",
        hue="system",
        method=f"{BOOTSTRAP} Wrong predictions and gold mentions not found both count.",
    ),
    "tweet-backbones": partial(
        dots,
        title="KU_ED's recipe on each backbone, by three measures",
        axis="F1",
        row="system",
        hue="measure",
        method=f"{_ONE_SEED} A subset system learns from a fixed draw of the texts.",
    ),
    "tokenisation-steps": partial(
        dots,
        title="What does each step of tokenisation add?",
        axis="Strict entity F1",
        row="words",
        hue="source",
        method=f"{_SEEDS} The LEAK row uses the gold at prediction time: it is an upper bound.",
    ),
    "two-scores": partial(
        cloud,
        title="Token F1 against entity F1, for every stored transformer",
        axis="Strict entity F1",
        x="tokens",
        across="Macro-F1 over the model's own subwords, with O",
        hue="corpus",
        method="Each mark is one system and seed.",
    ),
    "wrong-picks": partial(
        dots,
        title="How often does a token score pick the worse model?",
        axis="Share in the wrong order",
        row="corpus",
        panel="among",
        heading="Among {}",
        hue="measure",
        method="Bars are 95% bootstrap intervals over documents or, for epochs, over runs.",
    ),
    "gap-parts": partial(
        dots,
        title="Where does the gap between token and entity F1 come from?",
        axis="F1 that the step takes off",
        row="step",
        hue="system",
        reference=0,
        method=f"{_ONE_SEED} The steps add up to the whole gap.",
    ),
    "decodings": partial(
        dots,
        title="The same logits, decoded in other ways",
        axis="Strict F1, less that by the first subword",
        row="decoding",
        hue="system",
        reference=0,
        method=f"{_SEEDS} all-1 has one more piece in every word.",
    ),
    "independent-errors": partial(
        curves,
        title="Do a mention's pieces fail one by one, or together?",
        axis="Strict recall",
        x="pieces in the mention",
        hue="recall",
        panel="system",
    ),
    "pieces-by-corpus": partial(
        dots,
        title="How finely are words cut, inside mentions and outside?",
        axis="Pieces per word",
        row="tokenizer",
        panel="corpus",
        hue="words",
        reference=1,
    ),
    "piece-effect": partial(
        dots,
        title="Does recall fall with one more piece a word?",
        axis="Change in recall for each piece a word",
        row="tagger",
        hue="estimate",
        reference=0,
        method="Adjusted for training frequency, seen or unseen, words and label. Bars are 95% "
        "intervals over documents, mention strings and seeds. The BiLSTM-CRF has no subwords.",
    ),
    "method-check": partial(
        dots,
        title="Does the adjustment find what was planted?",
        axis="Estimated change in recall for each piece a word",
        row="truth",
        hue="estimate",
        reference=0,
        method="Dots are the mean of many simulated studies, and bars hold 95% of them.",
    ),
    "dose-response": partial(
        curves,
        title="What does it cost to cut the same words more finely?",
        axis="Change in strict F1",
        x="more pieces a word",
        hue="cut",
        panel="decoding",
        heading="Decoded by {}",
        method=f"{_SEEDS} Each model is fine-tuned and tested under its own cuts.",
    ),
    "interventions": partial(
        dots,
        title="What does fragmentation cost?",
        axis="Change in strict F1",
        row="intervention",
        hue="decoding",
        reference=0,
        method=f"{_SEEDS} Rows 3 are small encoders, with budgets of their own.",
    ),
    "leaderboard": partial(
        dots,
        title="Which system finds the mentions, on each corpus?",
        axis="Strict entity F1",
        row="system",
        panel="corpus",
        method=f"{_ONE_SEED} A system without a dot was not run on that corpus.",
    ),
    "levers": partial(
        dots,
        title="What does each lever add?",
        axis="Strict F1 with it, less that without",
        row="lever",
        reference=0,
        method="Bars are 95% paired bootstrap intervals over documents. Each side is one network, "
        "trained once; the rows in brackets show what another seed alone does.",
    ),
    "learning-curve": partial(
        curves,
        title="How many labelled texts does it take?",
        axis="Strict F1 on the training slice",
        x="training texts",
        hue="tagger",
        method=f"{_ONE_SEED} No mention without a text is used.",
    ),
    "tagger-calibration": partial(
        curves,
        title="Is the recommended tagger right as often as it says?",
        axis="Share",
        x="confidence",
        hue="measure",
        panel="corpus",
        method=f"{BOOTSTRAP} Candidates below the threshold count too.",
    ),
    "speed-ratios": partial(
        ratios,
        title="How much faster is spanlab than each peer?",
        axis="The peer's time over spanlab's",
        row="peer",
        method="In training, spanlab's time is to the peer's final F1.",
    ),
    "speed-f1": partial(
        scatter,
        title="What does a tagger's F1 cost in time?",
        axis="Strict entity F1",
        x="speed",
        across="Characters tagged a second",
        hue="system",
        shape="recipe",
        method="Filled dots are spanlab's defaults; open marks run the same weights another way.",
    ),
}


def draw(kind: str, table: pd.DataFrame) -> Plot:
    if kind not in FIGURES:
        raise unknown("figure", kind, FIGURES)
    return FIGURES[kind](table)


def save(plot: Plot, table: pd.DataFrame, stem: Path, *, pdf: bool = True) -> None:
    """Write PNG, SVG, PDF and the table. Without dates, the same table gives the same bytes."""
    write_csv(table, stem.with_name(f"{stem.name}.csv"))
    formats = [("png", {}), ("svg", {"Date": None}), *[("pdf", {"CreationDate": None})] * pdf]
    for suffix, metadata in formats:
        with store.atomic(stem.with_name(f"{stem.name}.{suffix}")) as draft:
            plot.savefig(draft, metadata=metadata)
            plot.set_layout_engine("none")  # laid out once, for every format


def read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False).map(from_text)
    return table.assign(**{c: pd.to_numeric(table[c]) for c in _NUMBERS if c in table})


def redraw(tables: Path, out: Path) -> int:
    """Draw each `<corpus>_<figure>.csv` of a folder again, and return how many there were."""
    paths, pdf = sorted(tables.glob("*.csv")), out.resolve() != tables.resolve()
    for path in paths:
        table = read_table(path)
        save(draw(path.stem.rpartition("_")[2], table), table, out / path.stem, pdf=pdf)
    return len(paths)
