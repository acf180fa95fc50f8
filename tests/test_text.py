"""Words, sentences, windows, tags and subwords."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import write

from spanlab import Mention, SpanlabError
from spanlab.taggers.aggregation import aggregate
from spanlab.text.subwords import cut, load_tokenizer, unknown_id
from spanlab.text.tags import from_tags, to_tags
from spanlab.text.windows import windows
from spanlab.text.words import fold, sentence_words, sentences, word_spans, words

ODD = "aÁñ 1.\n\r#(🤒\u200d\ufe0f\ufeff\u0301\xa0E"
FAMILIES = ["wordpiece", "byte-level", "sentencepiece"]


@given(st.text(ODD) | st.text())
def test_words_are_slices_that_hold_every_letter_and_sentences_cover_them(text):
    spans = word_spans(text)
    assert [text[s:e] for s, e in spans] == words(text)
    assert all(a[1] <= b[0] for a, b in pairwise(spans))
    covered = {index for s, e in spans for index in range(s, e)}
    assert all(index in covered for index, letter in enumerate(text) if letter.isalpha())
    assert [i for s, e in sentences(text, spans) for i in range(s, e)] == list(range(len(spans)))


def test_sentences_do_not_end_at_initials_or_titles():
    cut_up = sentence_words("Creció E. Cloacae. Vive en Avda. Mayor.\nAlta")
    assert [" ".join(s) for s in cut_up] == [
        "Creció E . Cloacae .",
        "Vive en Avda . Mayor .",
        "Alta",
    ]


def test_composed_and_decomposed_accents_fold_alike():
    assert fold("VARO\u0301N") == fold("\ufeffvarón") == "varon"


@given(st.integers(0, 9), st.integers(0, 200), st.integers(1, 30), st.data())
def test_windows_keep_each_token_once_with_context(start, length, size, data):
    overlap = data.draw(st.integers(0, size - 1))
    cuts, end = windows(start, start + length, size, overlap), start + length
    assert [i for w in cuts for i in range(w.keep_start, w.keep_end)] == list(range(start, end))
    for w in cuts:
        assert w.start <= w.keep_start < w.keep_end <= w.end <= w.start + size
        assert w.start == start or w.keep_start - w.start >= overlap // 2
        assert w.end == end or w.end - w.keep_end >= overlap // 2


def test_an_overlap_as_large_as_the_window_is_refused():
    with pytest.raises(SpanlabError, match="between 0 and 7"):
        windows(0, 100, 8, 8)


@given(
    st.lists(st.tuples(st.integers(1, 4), st.sampled_from(["A", "B-2", None]))),
    st.sampled_from(["BIO", "BIOES"]),
)
def test_tags_round_trip(runs, scheme):
    mentions, place = [], 0
    for length, label in runs:
        if label:
            mentions.append(Mention(3 * place, 3 * (place + length) - 1, label))
        place += length
    spans = np.array([(3 * i, 3 * i + 2) for i in range(place)]).reshape(-1, 2)
    assert from_tags(spans, to_tags(spans, mentions, scheme)) == mentions


def test_the_longest_overlapping_mention_wins_and_a_partial_word_is_tagged():
    spans = word_spans("virus del sida #diabetestipo2")
    mentions = [Mention(10, 14, "B"), Mention(0, 14, "A"), Mention(16, 24, "B")]
    assert to_tags(spans, mentions) == ["B-A", "I-A", "I-A", "O", "B-B"]


@pytest.fixture(scope="module", params=FAMILIES)
def tokenizer(request, backbones):
    return load_tokenizer(str(backbones[request.param]))


@given(text=st.text(ODD))
def test_pieces_are_in_order_and_reach_every_word(tokenizer, text):
    pieces = cut(tokenizer, text)
    assert (np.diff(pieces.spans, axis=0) >= 0).all()
    assert (pieces.spans[:, 0] < pieces.spans[:, 1]).all() and (pieces.spans <= len(text)).all()
    for word, (first, last) in zip(words(text), pieces.of_words(), strict=True):
        assert last > first or not word[0].isalnum()


def test_a_piece_starts_at_its_letter(tokenizer):
    pieces = cut(tokenizer, "Tiene un perro")
    assert pieces.spans[pieces.of_words()[2, 0], 0] == 9


def test_a_special_token_in_the_text_is_plain_text(backbones):
    tokenizer = load_tokenizer(str(backbones["wordpiece"]))
    assert tokenizer.token_to_id("[SEP]") not in cut(tokenizer, "un [SEP]").ids


def test_a_vocabulary_file_shows_its_own_casing(tmp_path):
    cased = load_tokenizer(str(write(tmp_path / "a.txt", "\ufeff[UNK]\r\nVar\r\n##ón\r\n")))
    uncased = load_tokenizer(str(write(tmp_path / "b.txt", "[UNK]\nvar\n##ón\n")))
    assert cut(cased, "Varón varón").ids.tolist() == [1, 2, unknown_id(cased)]
    assert cut(uncased, "Varón varón").ids.tolist() == [1, 2, 1, 2]
    with pytest.raises(SpanlabError, match="not a tokenizer"):
        load_tokenizer(str(write(tmp_path / "c.txt", "just\nwords\n")))


@pytest.mark.parametrize(
    ("chances", "expected"),
    [
        ([0.6, 0.3, 0.3], {"first"}),
        ([0.1, 0.6, 0.6], {"majority"}),
        ([0.45, 0.45, 0.95], {"mean", "max"}),
        ([0.2, 0.2, 0.9], {"max"}),
    ],
)
def test_each_aggregation_follows_its_rule(chances, expected):
    probabilities = np.array([[1 - p, p, 0] for p in chances], np.float32)
    word, pieces = np.array([[0, 6]]), np.array([[0, 2], [2, 4], [4, 6]])
    methods = ("first", "majority", "mean", "max")
    tags = ["O", "B-X", "I-X"]
    finders = {m for m in methods if aggregate(word, pieces, probabilities, tags, m)}
    assert finders == expected
