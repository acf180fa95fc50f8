"""The way down from a transformer's token F1 to its entity F1, in steps that add up."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from tokenizers import Tokenizer

from spanlab.analysis.levels import subword_tally
from spanlab.analysis.mentions import mention_table, rates
from spanlab.documents import Document
from spanlab.results import Result
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, bootstrap, stacked
from spanlab.scoring.tally import Floats, derive
from spanlab.scoring.tokens import score_tokens
from spanlab.text.subwords import cut
from spanlab.text.tags import OUTSIDE
from spanlab.text.words import overlapping

STEPS = (
    "the O class",
    "pooling the labels",
    "subwords into words",
    "weighting by subwords",
    "words into entities",
    "boundaries",
    "labels",
)
WHOLE = "the whole gap"
PIECES = "pieces in the mention"
_MOST_PIECES, _FEWEST_MENTIONS = 10, 10


def _unlabelled(documents: Sequence[Document]) -> list[Document]:
    return [d.with_mentions(m._replace(label="") for m in d.mentions) for d in documents]


def breakdown(gold: list[Document], result: Result, tokenizer: Tokenizer) -> pd.DataFrame:
    """Each of `STEPS` changes one thing in the score, and its value is the F1 that this takes off.

    The scores run: macro-F1 of the model's own subword tags; the same without O; pooled over the
    labels; each subword with its word's label; each word once; mentions of any label that overlap;
    those with the same bounds; and strict F1. Another order would share the gap out otherwise.
    """
    own, found = subword_tally(gold, result), result.documents(gold)
    pieces = {document.id: cut(tokenizer, document.text).spans for document in gold}
    bare = _unlabelled(gold), _unlabelled(found)
    counts = stacked(
        [
            own,
            own.without(OUTSIDE),
            own.without(OUTSIDE),
            score_tokens(gold, found, pieces).without(OUTSIDE),
            score_tokens(gold, found).without(OUTSIDE),
            score_entities(*bare, "overlap"),
            score_entities(*bare),
            score_entities(gold, found),
        ]
    )

    def scores(totals: Floats) -> Floats:
        return np.hstack([derive(totals[:, :2], "macro"), derive(totals[:, 2:], "micro")])[..., 2]

    rows, levels = [], scores(counts.sum(axis=0)[None])[0]
    for step, pair in {**{s: [n, n + 1] for n, s in enumerate(STEPS)}, WHOLE: [0, -1]}.items():
        drop = bootstrap(counts, lambda t, at=pair: -np.diff(scores(t)[:, at])[:, 0], 2000)  # type: ignore[misc]
        rows.append([result.name, step, *levels[pair], *drop])
    return pd.DataFrame(rows, columns=["system", "step", "from", "to", *Interval._fields])


def independent_errors(gold: list[Document], result: Result, tokenizer: Tokenizer) -> pd.DataFrame:
    """Recall by a mention's pieces: as observed, and as if each piece failed on its own.

    If a label's pieces are tagged rightly with chance p, all n of a mention's are with p ** n.
    """
    chances = {label: own.recall for label, own in subword_tally(gold, result).per_label().items()}
    table, texts = mention_table(gold), {document.id: document.text for document in gold}
    sizes, bounds = np.zeros(len(table), int), table[["start", "end"]].to_numpy()
    for name, rows in table.groupby("filename").indices.items():
        sizes[rows] = np.diff(overlapping(cut(tokenizer, texts[name]).spans, bounds[rows]))[:, 0]
    found = {(name, *m[:3]) for name, own in result.predictions.items() for m in own}
    keys = table[["filename", "start", "end", "label"]].itertuples(index=False, name=None)
    recalls = {
        "observed": [key in found for key in keys],
        "if pieces failed independently": table["label"].map(chances).fillna(0) ** sizes,
    }
    bands = [str(n) if n < _MOST_PIECES else f"{_MOST_PIECES}+" for n in sizes]
    table = table.assign(system=result.name, **{PIECES: bands})
    both = pd.concat(table.assign(recall=name, hit=own) for name, own in recalls.items())
    estimates = rates(both, ["system", "recall", PIECES], "hit")
    return estimates[estimates["n"] >= _FEWEST_MENTIONS]
