"""Analyses and figures, on cases small enough to work out by hand."""

import numpy as np
import pandas as pd
import pytest
from samples import case, write

from spanlab import Corpus, Entry, Highlighted
from spanlab.analysis import corpus as corpus_analysis
from spanlab.analysis import fragmentation, levels, linking, taggers
from spanlab.analysis.mentions import ALL, LENGTH, pick
from spanlab.analysis.pieces import measure_pieces
from spanlab.plots import figures
from spanlab.plots.markup import Prose
from spanlab.results import Result
from spanlab.text.subwords import load_tokenizer

CORPUS = Corpus(
    "small",
    {
        "train": [case("[perro](S 1)", "t1"), case("[gato](S 2)", "t2")],
        "test": [
            case("[Perro](S 1) y [gato](S 2) y [rata](S 3).", "NA"),
            case("Un [virus del sida](S 4)", "007"),
        ],
    },
    "test",
    [Entry("rata", "S", ("3",), "t3")],
)
PREDICTED = [
    case("[Perro](S 1) y gato y [rata](S 2).", "NA"),
    case("Un [virus](S 4) del sida", "007"),
]


@pytest.fixture
def results(tmp_path):
    made = {}
    for name, tuning, lexicon in (("tuned", ["t2"], []), ("full", [], ["t3"])):
        info = {"training_documents": ["t1", "t2"], "tuning_documents": tuning}
        rows = [{"filename": d.id, "gold": "S", "predicted": "S", "count": 2} for d in PREDICTED]
        made[name] = Result(name, tmp_path / name)
        made[name].write(PREDICTED, {"subwords": rows}, info | {"lexicon_documents": lexicon})
    return made


def test_seen_means_seen_by_that_system(results):
    table = taggers.recall_by_seen(CORPUS, results).set_index(["system", "mentions"])
    assert table.loc[("tuned", "seen"), ["n", "value"]].tolist() == [1, 1]
    assert table.loc[("tuned", "unseen"), ["n", "value"]].tolist() == [3, 1 / 3]
    assert table.loc[("full", "seen"), ["n", "value"]].tolist() == [3, 2 / 3]
    assert corpus_analysis.seen_share(CORPUS)["value"].tolist() == [0.5, 0.75]


def test_every_level_of_score(results):
    table = levels.scores(CORPUS, results)
    expected = {
        "Words, micro, with O": 7 / 10,
        "Words, micro, without O": 2 * 3 / (3 + 6),
        "Subwords, micro, with O": 1,
        levels.OVERLAP: 2 * 3 / (3 + 4),
        levels.STRICT: 2 * 2 / (3 + 4),
    }
    assert {m: pick(table, measure=m).value for m in expected} == pytest.approx(expected)
    lengths = levels.words_and_mentions(CORPUS, results)
    assert pick(lengths, unit="words", **{LENGTH: "3"}).value == pytest.approx(1 / 3)
    assert pick(lengths, unit="whole mentions", **{LENGTH: "3"}).value == 0


def test_spreads_count_the_pairs_that_change_order():
    values = {"token": [0.99, 0.98, 0.97], levels.STRICT: [0.8, 0.9, 0.7]}
    rows = [(m, s, v) for m, own in values.items() for s, v in zip("abc", own, strict=True)]
    spreads = levels.spreads(pd.DataFrame(rows, columns=["measure", "system", "value"]))
    assert spreads.loc["token"].tolist() == pytest.approx([3, 0.02, 0.2, 3, 1])


def test_linking_accuracy_and_its_ceiling(results):
    assert pick(linking.accuracy(CORPUS, results), mentions="all").value == 1 / 4
    assert linking.unseen_code_share(CORPUS) == 1 / 4


def test_fragmentation_by_hand(tmp_path, results):
    vocabulary = "[UNK] perro y ga ##to r ##a ##ta . un virus del"
    tokenizer = load_tokenizer(str(write(tmp_path / "v.txt", vocabulary.replace(" ", "\n"))))
    assert list(measure_pieces(CORPUS.evaluation, tokenizer).values()) == pytest.approx(
        [12 / 9, 9 / 6, 1, 9 / 4, 2 / 9, 1 / 13, 2 / 6, 0, 1 / 9, 0, 0]
    )
    table = fragmentation.cut_outcomes(CORPUS, results, tokenizer)
    assert table["pieces"].tolist()[:4] == [1, 2, 3, 1]
    assert table["pieces per word"].tolist()[:4] == ["1", "1 to 2", "2 to 3", "1"]
    assert fragmentation.examples({"v": tokenizer}, ["un gato"]).iloc[0, 0] == "un ga·to"


@pytest.mark.parametrize("planted", [0, -0.2])
def test_the_adjusted_contrast_tells_fragmentation_from_rarity(planted):
    generator, n = np.random.default_rng(0), 6000
    rare = generator.random(n) < 0.4
    fine = generator.random(n) < np.where(rare, 0.8, 0.2)
    table = pd.DataFrame(
        {
            "filename": generator.integers(300, size=n),
            "frequency": np.where(rare, 0, 9),
            "pieces": np.where(fine, 3, 1),
            "found": generator.random(n) < np.where(rare, 0.5, 0.95) + planted * fine,
        }
    ).assign(system="s", label="S", words=1)
    raw, adjusted = fragmentation.contrasts(table).itertuples()
    assert raw.high < planted - 0.15
    assert adjusted.low < planted < adjusted.high < planted + 0.06


def test_a_figure_redraws_from_its_table_and_text_stays_text(tmp_path):
    names = ["=1+1", "$x^$ <b>", "NA", "'007"]
    table = pd.DataFrame({"label": ALL, "system": names, "value": 0.5, "low": -0.1, "high": 0.6})
    plot = figures.draw("tagger-f1", table.assign(note="DEMO of it"))
    assert plot.get_suptitle().startswith("DEMO")
    figures.save(plot, table.assign(note="DEMO of it"), tmp_path / "my_corpus.v2_tagger-f1")
    saved = tmp_path / "my_corpus.v2_tagger-f1.csv"
    assert "'=1+1" in saved.read_text()
    assert figures.read_table(saved).drop(columns="note").equals(table)
    assert figures.redraw(tmp_path, tmp_path / "again") == 1
    for path in tmp_path.glob("*.*"):
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()


def test_html_shows_text_as_typed():
    shown = Highlighted(case("<script> [<i>](S 1) &amp;"))._repr_html_()
    assert "<script>" not in shown and "&lt;i&gt;" in shown and "&amp;amp;" in shown
    assert "&lt;script&gt;" in Prose(["<script>"])._repr_html_()
