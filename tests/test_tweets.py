"""Words, units and pieces as the recipes cut them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanlab.text.subwords import cut_apart, load_tokenizer
from spanlab.text.tweets import Splitting, WordSplitter, count_words, cut_at, without_emoji
from spanlab.text.units import units
from spanlab.text.words import overlapping, word_spans

COUNTS = count_words(["el día mundial del cáncer de mama y la diabetes #nocuenta"] * 5)
TEXTS = st.text("aÁße\u0301dDm1 #@_.,🤒\ufe0f\u200d\ufeff\n\r", max_size=40)


def split(splitting, text):
    return " ".join(text[start:end] for start, end in WordSplitter(splitting, COUNTS)(text))


@pytest.mark.parametrize(
    ("splitting", "expected"),
    [
        ("spaces", "¡#SinDiabetes, @asoc_tea!"),
        ("punctuation", "¡ #SinDiabetes , @asoc_tea !"),
        ("signs", "¡ # SinDiabetes , @ asoc_tea !"),
        ("hashtags", "¡ # Sin Diabetes , @ asoc _ tea !"),
    ],
)
def test_each_step_splits_more(splitting, expected):
    assert split(splitting, "¡#SinDiabetes, @asoc_tea!") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#DiaMundialDelCancerDeMama", "# Dia Mundial Del Cancer De Mama"),
        ("#diamundialdelcáncerdemama", "# dia mundial del cáncer de mama"),
        ("#CANCERDEMAMA", "# CANCER DE MAMA"),
        ("@fmdiabetes #VacunaCOVID19 #ELAMadrid", "@ fm diabetes # Vacuna COVID 19 # ELA Madrid"),
        ("#delayela prediabetes McDonald", "# delayela prediabetes McDonald"),
    ],
)
def test_hashtags_are_cut_by_case_and_by_known_words_and_nothing_else_is(text, expected):
    assert split("hashtags", text) == expected and "nocuenta" not in COUNTS


@given(TEXTS, st.sampled_from(Splitting.__args__))
def test_every_splitting_covers_the_letters_once(text, splitting):
    assert len(without_emoji(text)) == len(text)
    covered = [at for span in WordSplitter(splitting, COUNTS)(text) for at in range(*span)]
    assert covered == sorted(set(covered))
    assert {at for at, letter in enumerate(text) if letter.isalnum()} <= set(covered)


@given(TEXTS, st.lists(st.integers(0, 41)))
def test_cuts_fall_at_the_offsets_and_nowhere_else(text, offsets):
    expected = []
    for start, end in word_spans(text).tolist():
        bounds = [start, *sorted({at for at in offsets if start < at < end}), end]
        expected += [[a, b] for a, b in zip(bounds, bounds[1:], strict=False)]  # noqa: RUF007
    assert cut_at(word_spans(text), offsets).tolist() == expected


@given(TEXTS, st.sampled_from([1, 2, 5, "document"]), st.sampled_from(["default", "period"]))
def test_units_hold_every_word_once(text, unit, splitter):
    words = word_spans(text)
    ranges = units(text, words, unit, splitter)
    assert [index for own in ranges for index in range(*own)] == list(range(len(words)))
    assert all(first < last for first, last in ranges)


@pytest.mark.parametrize("family", ["wordpiece", "byte-level", "sentencepiece"])
@given(text=TEXTS)
def test_a_piece_cut_apart_lies_within_one_word(backbones, family, text):
    words = WordSplitter("hashtags", COUNTS)(text)
    tokenizer = load_tokenizer(str(backbones[family] / "tokenizer.json"))
    pieces = cut_apart(tokenizer, text, words, units(text, words, 1, "default"))
    owners = overlapping(words, pieces.spans)
    assert (np.diff(owners) == 1).all() and (np.diff(owners[:, 0]) >= 0).all()
    assert len(pieces.ids) == len(pieces.spans)
