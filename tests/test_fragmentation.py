"""Recutting words, added vocabularies, constrained decoding, and the analyses of both questions."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY_TRANSFORMER, case, write

from spanlab import Corpus, Mention, SpanlabError, Study, Tagger, score_entities
from spanlab.analysis import fragmentation, gap, picks, regression
from spanlab.analysis.levels import decoded
from spanlab.analysis.mentions import LENGTH
from spanlab.pretraining.vocabularies import extended
from spanlab.results import Result
from spanlab.scoring.intervals import contrast
from spanlab.scoring.tally import Tally
from spanlab.taggers.aggregation import aggregate
from spanlab.taggers.plan import planned
from spanlab.text.recutting import Recutter
from spanlab.text.subwords import cut, load_tokenizer
from spanlab.text.tags import from_tags, tag_set

FAMILIES = ["wordpiece", "byte-level", "sentencepiece"]


@pytest.fixture
def letters(tmp_path):
    pieces = "[UNK] perro pe per p ##rro ##ro ##erro ##e ##r ##o un ve . el-perro gato ga ##to"
    return load_tokenizer(str(write(tmp_path / "vocabulary.txt", pieces.replace(" ", "\n"))))


@pytest.mark.parametrize(
    ("extra", "elsewhere", "expected"),
    [
        (0, True, "perro"),
        (1, False, "pe ##rro"),
        (2, False, "pe ##r ##ro"),
        (9, False, "p ##e ##r ##r ##o"),
        (1, True, "per ##ro"),
    ],
)
def test_a_word_gets_more_pieces_or_other_ones(letters, extra, elsewhere, expected):
    pieces = Recutter(letters, extra, elsewhere=elsewhere)(
        cut(letters, "perro gato"), [True, False]
    )
    assert " ".join(map(letters.id_to_token, pieces.ids)) == f"{expected} gato"


@pytest.mark.parametrize("family", FAMILIES)
@given(
    parts=st.lists(
        st.sampled_from(["fiebre", "Pseudomonas", "ñu", "🤒", " ", " ", ". ", "-", "2"])
    ),
    extra=st.integers(0, 3),
    elsewhere=st.booleans(),
)
def test_recutting_keeps_the_text_and_the_order(backbones, family, parts, extra, elsewhere):
    tokenizer, text = load_tokenizer(str(backbones[family] / "tokenizer.json")), "".join(parts)
    before = cut(tokenizer, text)
    after = Recutter(tokenizer, extra, elsewhere=elsewhere)(before, [True] * len(before.words))
    assert tokenizer.decode(after.ids) == tokenizer.decode(before.ids)
    added = np.diff(after.of_words()) - np.diff(before.of_words())
    assert ((added >= 0) & (added <= extra)).all()
    assert (np.diff(after.spans, axis=0) >= 0).all() and (np.diff(after.spans) > 0).all()
    assert [last for _, last in after.sentences][-1:] == [len(after.ids)] * bool(len(after.words))


def controlled(backbones, **settings):
    chosen = TINY_TRANSFORMER | {"epochs": 1, "backbone": backbones["wordpiece"], "overlap": 16}
    return Tagger.create("controlled", **chosen | settings)


def test_every_variant_has_the_same_batches_of_the_same_words(backbones, demo):
    def batches(**settings):
        tagger = controlled(backbones, window_words=12, **settings).fit(demo.training[:4])
        plan = planned(tagger, list(tagger._examples(demo.training[:9])))[0]
        texts = [[tagger.tokenizer.decode(e.inputs) for e in batch] for batch in plan]
        return texts, sum(len(example.inputs) for batch in plan for example in batch)

    (plain, few), (finer, many), (placebo, same) = (
        batches(**own) for own in ({}, {"extra_pieces": 2}, {"other_cuts": True})
    )
    assert plain == finer == placebo and few == same < many / 1.2


def test_the_training_texts_choose_which_words_are_cut_and_gold_does_not(backbones, tmp_path):
    training = [case("La [madre](H 1) tiene fiebre.")]

    def sizes(recut, marked):
        controlled(backbones, recut=recut, extra_pieces=1).fit(training).save(tmp_path / recut)
        tagger, document = Tagger.load(tmp_path / recut), case(marked)
        own, plain = tagger._encode_one(document), cut(tagger.tokenizer, document.text)
        counts = [np.bincount(np.searchsorted(p.words[:, 1], p.spans[:, 1])) for p in (own, plain)]
        return (counts[0] - counts[1]).tolist()

    for marked in ("madre [fiebre](H 1) [paciente](H 1)", "madre fiebre paciente"):
        assert (sizes("mentions", marked), sizes("context", marked)) == ([1, 0, 0], [0, 1, 0])
    with pytest.raises(SpanlabError, match="keeps leak_gold"):
        controlled(backbones, leak_gold=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_added_word_is_one_piece_that_starts_as_the_mean_of_its_parts(backbones, family):
    import transformers as tr

    texts = ["con leptospirosis " * 3, "con tripanosomas"]
    folders = backbones[family], extended(str(backbones[family]), texts, 1)
    old, new = (load_tokenizer(str(f / "tokenizer.json")).encode for f in folders)
    before, after = (tr.AutoModel.from_pretrained(f).get_input_embeddings().weight for f in folders)
    (added,), parts = (own(" leptospirosis").ids[1:-1] for own in (new, old))
    assert after[added].tolist() == pytest.approx(before[parts].mean(dim=0).tolist())
    assert (after[:added] == before).all() and new(texts[1]).ids == old(texts[1]).ids


@given(st.integers(0, 10**6))
def test_constrained_decoding_is_the_best_of_all_well_formed_paths(seed):
    tags, spans = tag_set("XY", "BIO"), np.array([[0, 1], [2, 3], [4, 5], [6, 7]])
    chances = np.random.default_rng(seed).dirichlet(np.ones(5), 4).astype(np.float32)
    paths = (
        path
        for path in product(tags, repeat=4)
        if all(b[0] != "I" or a[2:] == b[2:] for a, b in zip(("O", *path), path, strict=False))
    )
    best = max(paths, key=lambda path: chances[range(4), list(map(tags.index, path))].prod())
    found = aggregate(spans, spans, chances, tags, "constrained")
    assert [m[:3] for m in found] == [m[:3] for m in from_tags(spans, best)]


def test_measures_by_label_agree_with_a_count_by_hand(letters):
    text = case("un [perro](A 1) ve [gatoto zzz](B 2) ga[to](A 1)")
    table = fragmentation.by_label(Corpus("c", {"test": [text]}, "test"), {"t": letters})
    rows = table.drop(columns=["tokenizer", "low", "high"]).set_index("words").T.to_dict("list")
    assert rows["A"] == [1, 0, 0, 1, 0.25]
    assert rows["B"] == pytest.approx([1.5, 0.5, 1 / 3, 3, 0])
    assert rows["outside mentions"][:3] == [1, 0, 0]


def test_the_gap_is_taken_apart_as_by_hand(letters, tmp_path):
    gold = case("un [gatoto perro](A 1) ve [perro](B 2)")  # un gato ##to perro ve perro
    predicted = gold.with_mentions([Mention(3, 9, "A"), Mention(19, 24, "A")])
    counts = [("O", "O", 2), ("A", "A", 1), ("A", "O", 2), ("B", "A", 1)]
    rows = [{"filename": "case", "gold": a, "predicted": b, "count": n} for a, b, n in counts]
    (result := Result("r", tmp_path / "r")).write([predicted], {"subwords": rows}, {})
    table = gap.breakdown([gold], result, letters)
    scores = [(2 / 3 + 0.4) / 3, 0.2, 1 / 3, 4 / 7, 0.4, 1, 0.5, 0]
    assert table["from"][:-1].tolist() == pytest.approx(scores[:-1])
    assert table["value"][:-1].sum() == pytest.approx(table["value"].iloc[-1]) == scores[0]

    many = [case("[gatoto](A 1) ve " * 10)]
    result.write(many, {"subwords": rows}, {})
    recalls = gap.independent_errors(many, Result("r", tmp_path / "r"), letters)["value"]
    assert recalls.tolist() == pytest.approx([1, 1 / 9])


def tally(right, of=10):
    return Tally(["a", "b"], ["X"], np.array([[[right, of, right, of]]] * 2, float))


def test_wrong_picks_are_counted_with_their_cost():
    scores = {"a": (9, 5), "b": (8, 7), "c": (7, 6), "copy of c": (7, 6)}
    counted = {name: {"words": tally(w), "entities": tally(e)} for name, (w, e) in scores.items()}
    row = picks.wrong_picks(counted, {}).iloc[0]
    assert (row["pairs"], row["value"]) == (5, 0.6)
    assert [row["mean cost"], row["largest cost"]] == pytest.approx([0.4 / 3, 0.2])
    assert picks.winners(picks.both_scores(counted)).iloc[0].tolist() == ["a", 0.2]


def test_a_contrast_weighs_its_arms_seed_by_seed():
    arms = [(1, [tally(9), tally(8)]), (-0.5, [tally(4), tally(2)]), (-0.5, [tally(6), tally(6)])]
    assert contrast(arms) == pytest.approx((0.4, 0.4, 0.4))


def test_the_adjustment_recovers_a_planted_effect_and_invents_none():
    table = regression.method_check(12).set_index(["truth", "estimate"])
    for truth, effect in regression.PLANTED.items():
        assert table.loc[(truth, "adjusted"), "value"] == pytest.approx(effect, abs=0.012)
        assert table.loc[(truth, "adjusted"), "covers the truth"] > 0.9
        assert table.loc[(truth, "raw"), "value"] < effect - 0.03
    assert table["reports an effect"].iloc[1] < 0.1 < 0.9 < table["reports an effect"].iloc[0]


def test_repeating_a_string_does_not_narrow_the_interval():
    generator = np.random.default_rng(0)
    columns = {"pieces": generator.integers(1, 4, 60), "found": generator.random(60) < 0.6}
    once = pd.DataFrame(columns | {"form": range(60), "system": 0, LENGTH: "1"})
    often = pd.concat([once] * 30, ignore_index=True).assign(filename=range(1800))
    error = np.sqrt(np.polyfit(*columns.values(), 1, cov=True)[1][0, 0])
    value, low, high = regression.piece_effect(often, adjust=False)
    assert value == pytest.approx(np.polyfit(*columns.values(), 1)[0])
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.25)


def test_a_draw_of_the_evaluation_texts_is_scored_and_says_so(backbones):
    settings = {
        "controlled": controlled(backbones, training_texts=20, tuning_share=0.1, epochs=2).settings
    }
    study = Study(settings=settings, scored_texts=7)
    result = study.tag(["controlled"])["controlled"]
    assert result.scored(Study().corpus.evaluation) == study.corpus.evaluation
    strict = score_entities(study.corpus.evaluation, result.predictions)
    assert len(strict.documents) == 7 and decoded(result)["majority"].scores() == strict.scores()
    assert len(decoded(result)) == 5
    assert result.table("checkpoints")["entities"].equals(result.table("history")["tuning_f1"])
