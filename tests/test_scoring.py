"""Scores against seqeval, scikit-learn, SciPy, brute force and the published cases."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import write
from scipy import stats
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2
from sklearn.metrics import f1_score

from spanlab import Document, Mention, SpanlabError, compare, interval, score_entities, score_tokens
from spanlab.scoring.files import score_files
from spanlab.scoring.tally import Tally
from spanlab.text.tags import from_tags
from spanlab.text.words import word_spans

RUNS = st.lists(st.tuples(st.sampled_from("OAB"), st.integers(1, 3)), min_size=12, max_size=12)
TAGS = RUNS.map(
    lambda runs: [
        "O" if label == "O" else f"{'I' if i else 'B'}-{label}"
        for label, n in runs
        for i in range(n)
    ][:12]
)
PAIRS = st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=4)
SPANS = st.sets(st.tuples(st.integers(0, 15), st.integers(1, 5)), max_size=6).map(
    lambda spans: [Mention(start, start + length, "A") for start, length in spans]
)


def documents(sequences):
    text = "word " * 12
    return [Document(str(i), text, from_tags(word_spans(text), t)) for i, t in enumerate(sequences)]


@pytest.mark.filterwarnings("ignore")
@given(PAIRS.filter(lambda pairs: set(pairs[0][0]) != {"O"}))
def test_strict_scores_agree_with_strict_seqeval(pairs):
    gold, predicted = map(list, zip(*pairs, strict=True))
    theirs = classification_report(
        gold, predicted, mode="strict", scheme=IOB2, output_dict=True, zero_division=0
    )
    tally = score_entities(documents(gold), documents(predicted))
    ours = {"micro avg": tally.scores(), "macro avg": tally.scores("macro"), **tally.per_label()}
    for name, scores in ours.items():
        assert scores == pytest.approx(
            [theirs[name][m] for m in ("precision", "recall", "f1-score")]
        )


@given(PAIRS, st.sampled_from(["micro", "macro"]))
def test_token_scores_agree_with_scikit_learn(pairs, average):
    gold, predicted = zip(*pairs, strict=True)
    flat = [[tag[-1] for tags in side for tag in tags] for side in (gold, predicted)]
    tally = score_tokens(documents(gold), documents(predicted))
    assert tally.scores(average).f1 == pytest.approx(f1_score(*flat, average=average))
    if labels := sorted({*flat[0], *flat[1]} - {"O"}):
        expected = f1_score(*flat, average=average, labels=labels)
        assert tally.without("O").scores(average).f1 == pytest.approx(expected)


def test_token_scores_over_given_subwords():
    gold = [Document("d", "un estafilococo", [Mention(3, 15, "A")])]
    pieces = {"d": np.array([[0, 2], [3, 7], [7, 11], [11, 15]])}
    tally = score_tokens(gold, {"d": [Mention(3, 11, "A")]}, pieces)
    assert tally.without("O").scores() == pytest.approx((1, 2 / 3, 0.8))


@given(SPANS, SPANS)
def test_overlap_scores_agree_with_brute_force(gold, predicted):
    def counts(match):
        return score_entities({"d": gold}, {"d": predicted}, match).counts.sum((0, 1)).tolist()

    shared = [(g, p) for g in gold for p in predicted if g.start < p.end and p.start < g.end]
    right, found = len({p for _, p in shared}), len({g for g, _ in shared})
    assert counts("overlap") == [right, len(predicted), found, len(gold)]

    pairs = [(g, p) for g in gold for p in predicted if g.start <= p.end and p.start <= g.end]
    wrong, missed = {*predicted} - {p for _, p in pairs}, {*gold} - {g for g, _ in pairs}
    n = len(pairs)
    assert counts("socialdisner-overlap") == [n, n + len(wrong), n, n + len(missed)]


HEADER = "filename\tlabel\toff0\toff1\tcode\n"


def test_official_rules_for_codes_duplicates_and_other_documents(tmp_path):
    gold = write(tmp_path / "g.tsv", HEADER + "a\tS\t0\t3\t1|2\na\tS\t5\t8\t3|H\na\tS\t9\t12\t4\n")
    rows = "a\tS\t0\t3\t2+1+1 \na\tS\t5\t8\t3\na\tS\t5\t8\t3|H\na\tS\t9\t12\tbad\nz\tS\t0\t3\t1\n"
    predicted = write(tmp_path / "p.tsv", HEADER + rows)
    assert score_files(gold, predicted)["f1"] == 1
    report = score_files(gold, predicted, "norm")
    assert (report["precision"], report["ignored_documents"]) == (pytest.approx(1 / 3), 1)
    listed = score_files(gold, predicted, "norm", valid_codes=write(tmp_path / "c", "1\n2\n3\n4\n"))
    assert (listed["precision"], listed["recall"]) == pytest.approx((1 / 2, 1 / 3))


@pytest.mark.parametrize(
    ("row", "task", "message"),
    [
        ("b\tS\t0\t3\t1", "ner", "No predicted document is in the gold"),
        ("a\ts\t0\t3\t1", "ner", "Spell the labels alike"),
        ("a\tS\t0\t3\t", "norm", "has no codes"),
    ],
)
def test_predictions_that_could_only_score_zero_are_refused(tmp_path, row, task, message):
    gold = write(tmp_path / "g.tsv", HEADER + "a\tS\t0\t3\t1\n")
    with pytest.raises(SpanlabError, match=message):
        score_files(gold, write(tmp_path / "p.tsv", HEADER + row), task)


def test_offsets_decide_and_wrong_quotes_are_counted(tmp_path):
    write(tmp_path / "gold/a.txt", "🤒 perro y gato")
    write(tmp_path / "gold/a.ann", "T1\tS 3 8\tperro\nT2\tS 11 15\tgato")  # in UTF-16 units
    assert score_files(tmp_path / "gold", tmp_path / "gold")["f1"] == 1
    rows = "filename,label,off0,off1,span\na,S,2,7,perro\na,S,10,14,rata"
    report = score_files(tmp_path / "gold", write(tmp_path / "p.csv", rows))
    assert (report["f1"], report["misquoted_mentions"]) == (1, 1)


def test_impact_needs_the_whole_set_of_codes(tmp_path):
    names = ("Pet", "AnimalInjury", "Food", "Nosocomial")
    header = "filename" + "".join(f"\tis{name}\t{name}IDs" for name in names) + "\n"
    rest = "\tNo\tNA" * 3 + "\n"
    gold = write(tmp_path / "g.tsv", f"{header}a\tYes\t1+2{rest}b\tYes\t3{rest}c\tNo\tNA{rest}")
    ours = write(tmp_path / "p.tsv", f"{header}a\tYes\t2+1{rest}b\tYes\t3+4{rest}c\tYes\t5{rest}")
    report = score_files(gold, ours, "impact")
    assert report["labels"]["pet"] == pytest.approx({"precision": 2 / 3, "recall": 1, "f1": 0.8})
    assert report["with_codes"]["labels"]["pet"]["f1"] == pytest.approx(0.4)
    assert report["labels"]["food"]["f1"] == 0


def random_tally(seed, skill):
    gold = np.random.default_rng(0).integers(1, 20, 60)
    generator = np.random.default_rng(seed)
    right = generator.binomial(gold, skill)
    counts = np.stack([right, right + generator.integers(0, 4, 60), right, gold], axis=1)
    return Tally(list(map(str, range(60))), ["A"], counts[:, None].astype(float))


def f1_of(rows):
    return 2 * rows[..., 0].sum(-1) / (rows[..., 1] + rows[..., 3]).sum(-1)


def test_the_interval_agrees_with_scipy():
    tally = random_tally(1, 0.8)
    theirs = stats.bootstrap(
        [np.arange(60)], lambda i, axis: f1_of(tally.counts[i, 0]), method="percentile", rng=1
    )
    assert interval(tally)[1:] == pytest.approx(theirs.confidence_interval, abs=0.003)


def test_the_paired_test_agrees_with_scipy():
    first, second = random_tally(1, 0.8), random_tally(2, 0.77)
    rows = np.concatenate([first.counts[:, 0], second.counts[:, 0]])
    theirs = stats.permutation_test(
        [np.arange(60), np.arange(60, 120)],
        lambda a, b, axis: f1_of(rows[a]) - f1_of(rows[b]),
        permutation_type="samples",
        rng=1,
    )
    difference, p_value = compare(first, second)
    assert difference.value == pytest.approx(theirs.statistic)
    assert p_value == pytest.approx(theirs.pvalue, abs=0.03)
    assert compare(first, first) == ((0, 0, 0), 1)
    assert compare(first, random_tally(3, 0.4)).p_value < 0.001


VALID = "../livingner/valid/subtask2-Norm/validation_entities_subtask2.tsv"
SAMPLE_1, SAMPLE_2 = "gold/sample_entities_subtask1.tsv", "gold/sample_entities_subtask2.tsv"


@pytest.mark.parametrize(
    ("gold", "predicted", "task", "expected"),
    [
        (SAMPLE_1, "sample_entities_subtask1_MISSING_ONE_FILE", "ner", (1.0, 0.9568, 0.9779)),
        (SAMPLE_2, "sample_entities_subtask2_predictions", "norm", (0.9783, 0.9712, 0.9747)),
        (VALID, "participant_valid_subtask2", "ner", (0.9347, 0.9099, 0.9221)),
        ("../livingner", "participant_valid_subtask2", "ner", (0.9347, 0.9099, 0.9221)),
        (VALID, "participant_valid_subtask2", "norm", (0.9017, 0.8778, 0.8896)),
    ],
)
def test_the_organisers_cases(public_data, gold, predicted, task, expected):
    cases = public_data / "livingner-scorer-cases"
    report = score_files(cases / gold, cases / f"predictions/{predicted}.tsv", task)
    assert tuple(round(report[m], 4) for m in ("precision", "recall", "f1")) == expected


def test_the_organisers_cases_with_valid_codes_and_impact(public_data, tmp_path):
    cases = public_data / "livingner-scorer-cases"
    valid = write(tmp_path / "codes", "2 " + (cases / SAMPLE_2).read_text().replace("|", " "))
    predicted = cases / "predictions/sample_entities_subtask2_predictions.tsv"
    report = score_files(cases / SAMPLE_2, predicted, "norm", valid_codes=valid)
    assert [round(report[m], 4) for m in ("precision", "recall", "f1")] == [0.9854, 0.9712, 0.9783]

    predicted = cases / "predictions/sample_subtask3_predictions.tsv"
    axes = score_files(cases / "gold/sample_subtask3.tsv", predicted, "impact")["labels"]
    assert {a: s["f1"] for a, s in axes.items()} == {
        "pet": 1,
        "injury": 1,
        "food": 1,
        "nosocomial": 0,
    }
