"""The parts of `best`, each against an answer worked out another way."""

from itertools import product

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY_BEST, case, found, lessons

from spanlab import Document, Entry, Mention, Tagger, Terminology
from spanlab.taggers.hybrid import decoding, gazetteer, network
from spanlab.taggers.hybrid.features import Features
from spanlab.taggers.hybrid.frozen import FrozenEncoder
from spanlab.taggers.hybrid.silver import informative
from spanlab.taggers.hybrid.substitution import rare_entries, substituted
from spanlab.taggers.neural import Encoded
from spanlab.text.tags import from_tags, tag_set, to_tags
from spanlab.text.words import word_spans


def test_the_crf_gives_a_mention_the_weight_of_every_path_that_has_it():
    torch.manual_seed(0)
    head, tags = network.CrfHead(network.Shape(None, 2, 3, 0)), tag_set("AB", "BIOES")
    with torch.no_grad():
        head.transitions.normal_()
        head.out.bias.zero_()
        crf, emissions = head(3 * torch.randn(2, 4, 6))
        ours = network.crf_chances(crf, emissions, np.array([4, 2]), 4).numpy()
    moves = head.transitions.detach().numpy()
    for sentence, size in enumerate([4, 2]):
        spans, weights, total = word_spans("x " * size), np.zeros((size, 4, 2)), 0
        for path in product(range(len(tags)), repeat=size):
            mentions = from_tags(spans, named := [tags[tag] for tag in path])
            if to_tags(spans, mentions, "BIOES") == named:
                score = moves[[*path, crf.stop], [crf.start, *path]].sum()
                total += (
                    weight := np.exp(score + emissions[sentence, range(size), path].sum().item())
                )
                for start, end, label, *_ in mentions:
                    weights[start // 2, (end - start) // 2, "AB".index(label)] += weight
        fits = np.arange(size)[:, None] + np.arange(4) < size
        assert ours[sentence, :size][fits] == pytest.approx((weights / total)[fits], abs=1e-4)


def labelled(keys, mentions, fold=0, is_listed=False):
    rows = np.array(mentions, int).reshape(-1, 3)
    return gazetteer.Labelled(np.array(keys, np.uint64), rows, fold, is_listed)


def said(known, keys):
    """All that a gazetteer says of a text."""
    keys = np.array(keys, np.uint64)
    pairs = zip(known, (gazetteer.phrase_keys(keys, 3), keys), strict=True)
    return [own[t.rows(k)].tolist() for t, k in pairs for own in (t.features, t.labels)]


def test_a_gazetteer_counts_mentions_misses_and_listings():
    texts = [
        labelled([1, 2, 9, 1, 9, 1, 9, 1], [(0, 2, 0), (3, 4, 1)]),
        labelled([1], [(0, 1, 1)], is_listed=True),
    ]
    phrases, labels, words, _ = said(gazetteer.Counts(texts, 2, 3).gazetteer(), [1, 2, 7])
    share, _, *counts = phrases[0][0]
    assert share == pytest.approx(1.5 / 4)
    assert np.expm1(3 * np.array(counts)).round().tolist() == [1, 2, 1, 1]
    assert labels == [[2, 1, 0], [0, 0, 0], [0, 0, 0]]
    assert [row[0] for row in words] == pytest.approx([2.5 / 5, 1.5 / 2, 0.5])


@st.composite
def texts(draw):
    keys = draw(st.lists(st.integers(1, 4), min_size=1, max_size=7))
    ends = st.integers(0, len(keys))
    rows = draw(st.sets(st.tuples(ends, ends, st.integers(0, 1)), max_size=4))
    return labelled(keys, sorted(row for row in rows if row[0] < row[1]), draw(st.integers(0, 2)))


@given(st.lists(texts(), min_size=1, max_size=5))
def test_a_fold_is_described_as_if_it_had_never_been_labelled(every):
    guarded = gazetteer.Counts(every, 2, 3).gazetteer(without=0)
    others = gazetteer.Counts([text for text in every if text.fold], 2, 3).gazetteer()
    assert all(said(guarded, text.keys) == said(others, text.keys) for text in every)


def test_a_taxons_name_is_marked_in_any_spelling(taxonomy):
    text = "con toxocara catis y Toxocara"
    records = Features(3, 0, None, Terminology.open(taxonomy)).of(text, word_spans(text), None, [])
    marked = np.argwhere(records["phrases"][..., 0]).tolist()
    assert [1, 1] in marked and {first for first, _ in marked} <= {1, 4}


@pytest.mark.parametrize("family", ["wordpiece", "byte-level", "sentencepiece"])
def test_a_words_vector_is_its_pieces_mean_state_in_the_kept_layers(backbones, family):
    text, encoder = (
        "Paciente con toxoplasmosis",
        FrozenEncoder.lower_layers(str(backbones[family]), 0.5),
    )
    inputs = transformers.AutoTokenizer.from_pretrained(backbones[family])(
        text, return_offsets_mapping=True, return_token_type_ids=False, return_tensors="pt"
    )
    ends = inputs.pop("offset_mapping")[0, :, 1]
    model = transformers.AutoModel.from_pretrained(backbones[family])
    states = model(**inputs, output_hidden_states=True).hidden_states[1][0].detach()
    expected = states[ends > text.index(" tox")].mean(dim=0).numpy()
    for encoder.exact, error in ((True, 3e-3), (False, 0.05)):
        vectors, none = encoder.vectors([(text, word_spans(text)), ("", word_spans(""))])
        assert vectors[2] == pytest.approx(expected, abs=error) and none.shape == (0, 32)


def test_remembered_vectors_are_the_same_and_still_count_their_time(backbones, own_cache):
    encoder = FrozenEncoder.lower_layers(str(backbones["wordpiece"]), 1)
    texts = [(text, word_spans(text)) for text in ("Un perro. " * 3000, "Tos", "Tos")]
    first, spared = encoder.remembered(texts), encoder.spared_seconds
    for one, other, fresh in zip(
        first, encoder.remembered(texts), encoder.vectors(texts), strict=True
    ):
        assert (one == other).all() and one == pytest.approx(fresh, abs=0.01)
    assert spared == 0 < encoder.spared_seconds


def test_vectors_of_one_precision_are_not_remembered_for_another(backbones, own_cache, monkeypatch):
    monkeypatch.setattr("spanlab.taggers.hybrid.frozen.has_gpu", lambda: True)
    monkeypatch.setattr("spanlab.devices.has_bfloat16", lambda device: True)
    encoder = FrozenEncoder.lower_layers(str(backbones["wordpiece"]), 1)
    texts = [(text := "Paciente con toxoplasmosis", word_spans(text))]
    (halved,), encoder.bfloat16 = encoder.remembered(texts), False
    (whole,), encoder.exact = encoder.remembered(texts), True
    assert (whole == encoder.vectors(texts)[0]).all()
    assert (whole != halved).any() and halved == pytest.approx(whole, abs=0.1)


def test_consistency_draws_only_the_same_phrase_to_its_mean():
    outputs, inputs = np.zeros((3, 1, 3)), np.zeros(3, [("key", np.uint64)])
    outputs[:, 0, 0], inputs["key"] = [0.9, 0.2, 0.3], [5, 6, 5]
    spans = word_spans("a b a")
    moved = decoding.candidates(Encoded(spans, spans, inputs, []), outputs, ["X"], 0.5)
    assert {c.mention.start: c.chance for c in moved} == pytest.approx({0: 0.75, 2: 0.2, 4: 0.45})


def test_calibration_undoes_a_planted_overconfidence():
    generator = np.random.default_rng(0)
    true = generator.uniform(0.05, 0.95, 20_000)
    stated, right = true**2 / (true**2 + (1 - true) ** 2), generator.random(len(true)) < true
    outcomes = [("d", *pair) for pair in zip(stated, right, strict=True)]
    temperature = decoding.temperature_for(outcomes)
    (mention,) = decoding.calibrated([Mention(0, 1, "X", confidence=0.9)], temperature)
    assert mention.confidence == pytest.approx(0.75, abs=0.01)
    assert decoding.temperature_for(outcomes[:10]) == 1


@given(st.lists(st.text("añ🤒 .\n", min_size=1).map("x{}x".format), min_size=1, max_size=6))
def test_a_substituted_mention_has_its_own_letters_and_keeps_its_neighbours(names):
    hosts = [case("Mejora. Su [tía](KIN 2) y un [gato](PET 1) con su [hijo](KIN 2). Alta.")]
    wanted = [*(Entry(name, "PET") for name in names), Entry("sin sitio", "OTHER")]
    made = substituted(wanted, hosts, lambda text: np.ones(1))
    assert made.text == "\n".join(f"Su tía y un {name} con su hijo." for name in names)
    assert found(made) == [m for n in names for m in (("tía", "KIN"), (n, "PET"), ("hijo", "KIN"))]


def test_only_mentions_that_the_texts_rarely_show_are_substituted():
    lexicon = [Entry(text, "PET") for text in ("Gato", "hurón", "huron", "HURÓN")]
    kept = rare_entries(lexicon, [case("[gato](PET 1), [gato](PET 1)")])
    assert [entry.text for entry in kept] == ["hurón", "huron"]


def test_silver_sentences_are_those_with_new_words_like_the_mentions():
    gold = [case("Tiene un [gato](PET 1). Tiene un dolor.")]
    unlabelled = [gold[0].text, "Tiene un bulto. Tiene un gatito. Tiene un"]

    def vector(word):
        return np.array([word.startswith("gat"), 1]) / (1 + word.startswith("gat")) ** 0.5

    assert informative(unlabelled, gold, vector, 4) == [Document("silver-0", "Tiene un gatito.")]
    assert informative(unlabelled, gold, vector, 99)[0].text.count("\n") == 1
    assert informative(unlabelled[:1], gold, vector, 99) == []


def test_the_network_keeps_every_tensor_on_its_device(monkeypatch):
    """torch's meta device refuses a CPU's tensor as a GPU does, and any machine has it."""
    tagger = Tagger.create("best", backbone=None, fasttext=None, **TINY_BEST).fit(lessons(10))
    examples = tagger._examples_of(texts := lessons(3), tagger._encode(texts))
    inputs, targets = [e.inputs for e in examples], [e.targets for e in examples]
    monkeypatch.setattr(network, "best_device", lambda: torch.device("meta"))
    monkeypatch.setattr(network, "both_ways", lambda rnn, words, lengths: words)  # packs values
    tagger.dropout = 0.3
    elsewhere = tagger._network()
    elsewhere.standardise(inputs)
    elsewhere.loss(inputs, targets).backward()
    assert elsewhere.module.words.dense.weight.grad.is_meta
    assert elsewhere.rows(inputs).is_meta
