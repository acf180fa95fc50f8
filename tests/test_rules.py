"""Post-processing, the meta-ensemble and the types of error, against worked examples."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import case, found

from spanlab import Document, Mention, score_entities
from spanlab.analysis.errors import error_examples
from spanlab.scoring.error_types import ERROR_TYPES, errors
from spanlab.taggers.ensemble import unite
from spanlab.taggers.rules import FIVE_RULES, Rule, apply_rules

TEXTS = st.text("ab é1(),.-#_\n", max_size=30)


@st.composite
def mentions(draw, text):
    places = st.integers(0, len(text))
    spans = draw(st.lists(st.tuples(places, places, st.sampled_from("XY")), max_size=6))
    return [Mention(min(a, b), max(a, b), label) for a, b, label in spans if a != b]


def marked(text):
    return case(text.replace("]", "](X 1)"))


@pytest.mark.parametrize(
    ("rules", "text", "expected"),
    [
        (["merge"], "[gu][sano] [adulto], [otro]", ["gusano adulto", "otro"]),
        (["brackets"], "[(VIH),] [,] [VHB (B]", ["VIH", "VHB (B"]),
        (["leading-punctuation"], "[(- VIH)] [.]", ["VIH)", "."]),
        (["trailing-words"], "[virus de la.] [hepatitis A] [de]", ["virus", "hepatitis A", "de"]),
        (["trailing-words"], "[madre] [cándida] [VIH y]", ["madre", "cándida", "VIH"]),
        (["non-content"], "[de la] [,] [De] [deleción] [la rabia]", ["deleción", "la rabia"]),
        (["three-characters"], "[EM] [ELA]", ["ELA"]),
        (
            ["whole-words"],
            "pre[diabet]es #no[diabet]es @a_[tea]s",
            ["prediabetes", "diabet", "tea"],
        ),
        (["whole-words"], "mal[, ]tos", [", "]),
        (["propagate"], "[gato], gato, gatos, Gato", ["gato", "gato"]),
        (["propagate"], "[virus] y [virus de la gripe]", ["virus", "virus de la gripe"]),
        (["propagate"], "[E] [E. coli] E. coli", ["E", "E. coli", "E. coli"]),
        (["propagate-inside"], "[positivo] grampositivos", ["positivo", "positivo"]),
        (["propagate"], "[SARS - CoV] SARS-CoV", ["SARS - CoV"]),
        (["hyphens", "propagate"], "[SARS - CoV] SARS-CoV", ["SARS - CoV", "SARS-CoV"]),
        (["line-breaks", "propagate"], "[E.\r\ncoli] E. coli", ["E.\r\ncoli", "E. coli"]),
        (["propagate", *FIVE_RULES], "[de] [tía de] de tía", ["tía", "tía"]),
    ],
)
def test_a_rule_does_what_its_paper_says(rules, text, expected):
    assert [own for own, _ in found(apply_rules(marked(text), rules))] == expected


def test_merged_pieces_take_the_first_label_and_the_least_confidence():
    pieces = [Mention(0, 2, "S", confidence=0.9), Mention(2, 6, "H", confidence=0.6)]
    merged = apply_rules(Document("a", "gusano", pieces), ["merge"]).mentions
    assert merged == (Mention(0, 6, "S", confidence=0.6),)


@given(TEXTS, st.sets(st.sampled_from(Rule.__args__)), st.data())
def test_any_rules_leave_distinct_spans_in_order_within_the_text(text, rules, data):
    document = apply_rules(Document("a", text, data.draw(mentions(text))), rules)
    spans = [mention[:3] for mention in document.mentions]
    assert document.text == text and spans == sorted(set(spans))
    assert all(0 <= start < end <= len(text) for start, end, _ in spans)


@given(st.lists(mentions("x" * 6), min_size=1, max_size=4), st.integers(1, 3))
def test_the_ensemble_keeps_the_longest_span_with_enough_votes_at_each_start(systems, votes):
    spans = [{mention[:3] for mention in own} for own in systems]
    voted = {key for own in spans for key in own if sum(key in other for other in spans) >= votes}
    longest = {start: max(e for s, e, _ in voted if s == start) for start, _, _ in voted}
    united = unite(systems, votes)
    assert [mention[:2] for mention in united] == sorted(longest.items())
    assert {mention[:3] for mention in united} <= voted


@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [  # the shapes of ParTNER's Table 7
        ("raquis", "[raquis]", ["false entity"]),
        ("[virus] [VIH], [hepatitis B]", "[virus VIH, hepatitis B]", ["expansion"] * 4),
        ("[influenza A] FC", "[influenza A FC]", ["expansion"] * 2),
        ("[pseudo--diphtheriticum]", "[pseudo]--diphtheriticum", ["pre-processing"] * 2),
        ("([VIH])", "([VIH)]", ["pre-processing"] * 2),
        ("[C.pseudodiphtheriticum]", "C.[pseudodiphtheriticum]", ["omission"] * 2),
        ("[avispa]", "avispa", ["missed"]),
    ],
)
def test_an_error_gets_the_type_that_the_paper_gives_it(gold, predicted, expected):
    assert [error.kind for error in errors(marked(gold), marked(predicted))] == expected


def test_the_written_examples_show_every_type():
    assert tuple(error_examples().index.unique()) == ERROR_TYPES


@given(TEXTS, st.data())
def test_the_errors_add_up_to_the_strict_scorer_s(text, data):
    gold, predicted = (Document("a", text, data.draw(mentions(text))) for _ in range(2))
    right, of_predicted, _, of_gold = score_entities([gold], [predicted]).counts.sum(axis=(0, 1))
    sides = [error.is_gold for error in errors(gold, predicted)]
    assert (sides.count(False), sides.count(True)) == (of_predicted - right, of_gold - right)
