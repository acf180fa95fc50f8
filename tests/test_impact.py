"""Clinical impact: ours by mention, the paper's by document, and the third submission file."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import case, rows, write, write_brat

from spanlab import (
    Corpus,
    DictionaryTagger,
    Document,
    ImpactClassifier,
    Mention,
    MentionImpact,
    SpanlabError,
    System,
)
from spanlab.analysis import impact
from spanlab.corpora import tables
from spanlab.corpora.evidence import read_evidence
from spanlab.impact.mentions import examples_of
from spanlab.impact.sentences import training_examples
from spanlab.impact.translation import back_translated, translator

ANIMALS = {"perro": 9615, "gato": 9685}
ROLES = {"Convive con un": "pet", "Mordedura por un": "injury", "Alergia a epitelio de": ""}
CASES = [
    case(f"La [madre](H 9606) acude. {role} [{name}](S {code} {axis}).", f"{name}-{axis}-{n}")
    for (name, code), (role, axis), n in product(ANIMALS.items(), ROLES.items(), range(6))
]


def test_the_sentence_decides_and_a_yes_needs_a_code(tmp_path):
    MentionImpact().fit(CASES).save(tmp_path / "model")
    mixed = case("Convive con un [gato](S 9685|H). Mordedura por un [perro](S 9615).")
    uncoded = mixed.with_mentions(mention._replace(codes=()) for mention in mixed.mentions)
    asked = [mixed, uncoded, CASES[12], Document("empty", "")]
    found = [d.impact for d in ImpactClassifier.load(tmp_path / "model").predict(asked)]
    assert found == [{"pet": ("9685|H",), "injury": ("9615",)}, {}, {}, {}]


def test_ancestors_make_a_ferret_like_a_dog(taxonomy, tmp_path):
    marks = ["[perro](S 9615 pet)", "[gato](S 9685 pet)", "[coli](S 562)", "[SA](S 1280)"]
    MentionImpact(terminology=taxonomy).fit(list(map(case, marks * 4))).save(tmp_path / "model")
    found = ImpactClassifier.load(tmp_path / "model").predict(
        [case("[x](S 9669)"), case("[x](S 195)")]
    )
    assert [document.impact for document in found] == [{"pet": ("9669",)}, {}]


def test_the_official_table_makes_evidence_of_the_mentions_that_it_cites():
    plain = case("[a](S 1282|H) [b](S 9615) [c](S 2|9615) [d](S 1282)")
    document = replace(plain, impact={"pet": ("9615",), "nosocomial": ("1282|H",)})
    answers = {axis: [y for _, y in own] for axis, own in examples_of([document]).items()}
    assert answers["pet"] == [False, True, False, False] and not any(answers["food"])
    assert answers["nosocomial"] == [True, False, False, True]


def test_a_full_system_learns_from_livingners_layout_and_writes_three_files(spanlab, tmp_path):
    for folder, prefix, cases in (("training", "training", CASES), ("valid", "validation", [])):
        cases = cases or [case("Desde hace años, convive con un [gato](S 9685 pet) gris.", "v")]
        top = tmp_path / "bundle" / folder
        mentions = [
            tables.submission_row(d.id, "T", m, d.text_of(m), True)
            for d in cases
            for m in d.mentions
        ]
        table = tables.submission_header(True) + "".join(mentions)
        write(top / f"subtask2-Norm/{prefix}_entities_subtask2.tsv", table)
        answers = tables.impact_header() + "".join(tables.impact_row(d.id, d.impact) for d in cases)
        write(top / "subtask3-Clinical-Impact/answers.tsv", answers)
        write_brat(top / "text-files", cases)
    spanlab("train --tagger dictionary --linker lookup --corpus bundle --out model")
    filler = "Sin cambios. " * 9000  # so that the two findings are in different passages
    write(tmp_path / "in/long.txt", f"Convive con un gato. {filler}Convive con un perro.")
    write(tmp_path / "in/none.txt", "")
    assert "2 cases" in spanlab("tag model in --out out")
    assert len(list((tmp_path / "out").iterdir())) == 3
    assert [" ".join(row) for row in rows(tmp_path / "out/subtask3-Clinical-Impact.tsv")] == [
        "filename isPet PetIDs isAnimalInjury AnimalInjuryIDs isFood FoodIDs isNosocomial "
        "NosocomialIDs",
        "long Yes 9615+9685 No NA No NA No NA",
        "none No NA No NA No NA No NA",
    ]
    spanlab("tag model bundle/valid/text-files --out valid")
    scores = spanlab("score bundle valid/subtask3-Clinical-Impact.tsv --task impact --json")
    assert json.loads(scores)["with_codes"]["f1"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--impact mentions", "Add a linker"),
        ("--linker lookup --impact mentions", "no labels of clinical impact"),
        ("--linker lookup --impact mention", "Did you mean 'mentions'"),
        ("--linker lookup --evidence nowhere", "no .iob2 files"),
        ("-p linker.c 3", "no --linker"),
    ],
)
def test_impact_without_its_data_is_refused(spanlab, tmp_path, options, message):
    write_brat(tmp_path / "mine", CASES[:3])
    assert message in spanlab(f"train --tagger dictionary --corpus mine --out m {options}", 1)


SENTENCES = "Tiene\tO\nun\tO\ngato\tI-PET\npersa\tI-PET\n\nCome\tO\ngato\tO\n\nVe\tO\nperro\tB-PET"


def test_evidence_is_read_however_it_was_saved(tmp_path):
    write(tmp_path / "a/pet/x.iob2", SENTENCES)
    messy = "\ufeff\r\n" + SENTENCES.replace("\t", " ").replace("\n", "\r\n").replace("PET", "pet")
    write(tmp_path / "b/X.IOB2", messy)
    found = read_evidence(tmp_path / "a")
    assert [d.text_of(m) for d in found["pet"] for m in d.mentions] == ["gato persa", "perro"]
    write(tmp_path / "old/x.iob2", SENTENCES.replace("\n", "\r"))
    assert read_evidence(tmp_path / "b") == read_evidence(tmp_path / "old") == found
    write(tmp_path / "c/x.iob2", "gato\tB-CAT")
    with pytest.raises(SpanlabError, match="line 1: 'B-CAT' is not a tag"):
        read_evidence(tmp_path / "c")


def test_evidence_from_an_evaluation_text_is_dropped_and_gold_spans_propose_nothing(tmp_path):
    write(tmp_path / "x.iob2", SENTENCES)
    training = [case("Tiene un [gato](S 9685) persa."), case("Un [perro](S 9615) ladra.")]
    corpus = Corpus("c", {"train": training, "test": [case("Luego ve perro.")]}, "test")
    tagger = System(DictionaryTagger()).fit(training)
    examples, dropped = training_examples(read_evidence(tmp_path), tagger.predict, corpus)
    found = [(item.before + item.text, answer) for item, answer in examples["pet"]]
    assert found == [("Tiene un gato", True), ("Come gato", False), ("Un perro", False)]
    assert dropped == 1


def test_cross_validation_shows_what_the_context_adds_and_counts_untagged_evidence():
    units = [impact.Unit(examples_of([d.with_mentions(d.mentions[1:])])["pet"]) for d in CASES]
    table = impact.cross_validation({"pet": [*units, impact.Unit([], 12)]}, MentionImpact())
    scores = table[table["held out"] == "texts"].set_index(["axis", "method"])["value"]["pet"]
    assert scores[impact.OURS] == pytest.approx(2 * 12 / (12 + 24))
    assert scores[impact.EVERY] == pytest.approx(2 * 12 / (36 + 24)) and scores[impact.WORDS] < 0.45


def test_always_no_scores_as_the_paper_did_and_zero_officially():
    accuracy, macro, official = impact.always_no(1, 162).values()
    assert (round(accuracy, 4), round(macro, 2), official) == (0.9938, 0.5, 0)


@given(
    st.text("ab .\nÁ🤒", min_size=1, max_size=40),
    st.lists(st.tuples(st.integers(0, 39), st.integers(1, 9)), max_size=4),
)
def test_back_translation_keeps_every_mention_and_label(text, places):
    mentions = [
        Mention(s, min(s + n, len(text)), "S", (str(n),)) for s, n in places if s < len(text)
    ]
    document = Document("a", text, tuple(mentions), {"pet": ("1",)})
    (same,) = back_translated([document], list, list)
    (copy,) = back_translated([document], list, lambda texts: ["otra cosa"] * len(texts))
    assert same == document and copy.impact == document.impact
    assert [(copy.text_of(m), m[2:]) for m in copy.mentions] == [
        (document.text_of(m), m[2:]) for m in mentions
    ]


@pytest.fixture(scope="module")
def marian(backbones, tmp_path_factory):
    """A tiny random model of Marian's architecture."""
    import transformers as tr

    folder = tmp_path_factory.mktemp("marian")
    tokenizer = tr.AutoTokenizer.from_pretrained(backbones["sentencepiece"])
    tokenizer.save_pretrained(folder)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    shape = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()}
    ids = {"pad_token_id": 1, "decoder_start_token_id": 1, "eos_token_id": 2}
    tr.set_seed(0)
    config = tr.MarianConfig(len(tokenizer), d_model=16, init_std=1.0, **shape, **ids)
    tr.MarianMTModel(config).save_pretrained(folder)
    return str(folder)


def test_the_papers_method_averages_two_encoders_and_cites_every_code(backbones, marian, tmp_path):
    (copy,) = back_translated(CASES[:1], *[translator(marian)] * 2)
    assert "Convive" not in copy.text and copy.text_of(copy.mentions[1]) == "perro"
    settings = {"backbone": backbones["wordpiece"], "translators": [marian] * 2, "epochs": 8}
    settings |= {"tuning_share": 0, "bfloat16": False}  # two texts are too few to pick an epoch
    settings |= {"learning_rate": 2e-3, "freeze_embeddings": False, "adaptation_tokens": 500}
    cases = [d for d in CASES if "injury" not in d.impact]
    ImpactClassifier.create("documents", **settings).fit(cases).save(tmp_path / "model")
    assert {path.name for path in tmp_path.glob("model/*/")} == {"pet-0", "pet-1"}
    found = ImpactClassifier.load(tmp_path / "model").predict([CASES[0], CASES[12]])
    assert [document.impact for document in found] == [{"pet": ("9606", "9615")}, {}]


@pytest.mark.skipif(not os.environ.get("SPANLAB_TEST_HUB"), reason="SPANLAB_TEST_HUB is not set")
def test_a_pretrained_model_translates_by_name():
    code = (
        "from spanlab.impact.translation import translator\n"
        "print(translator('google-t5/t5-small', 'translate English to German: ')(['The house.']))"
    )
    online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    assert "Haus" in subprocess.check_output([sys.executable, "-c", code], env=online, text=True)
