"""Splitting a corpus by document or group, and comparing two annotators."""

import json

import pytest
from samples import case, write, write_brat
from sklearn.metrics import cohen_kappa_score

from spanlab import Corpus, SpanlabError, load_corpus, write_corpus

NAMES = [f"d{number:02}" for number in range(40)]
PATIENTS = {name: f"p{number % 13}" for number, name in enumerate(NAMES)}
CORPUS = Corpus(
    "mine",
    {"train": [case(f"{name} tiene un [perro](S 1)", name) for name in NAMES]},
    details={name: {"Patient ID": patient} for name, patient in PATIENTS.items()},
)


def held(source, **split):
    return {document.id for document in load_corpus(source, split=split).evaluation}


def patients(names):
    return {PATIENTS[name] for name in names}


@pytest.mark.parametrize("to", ["brat", "tsv", "conll", "jsonl", "doccano"])
def test_a_patients_documents_stay_together_by_default(tmp_path, to):
    write_corpus(CORPUS, tmp_path / "mine", to)
    scored = held(tmp_path / "mine")
    assert scored == held(CORPUS) != held(CORPUS, seed=1)
    assert len(patients(scored)) == 2 and not patients(scored) & patients({*NAMES} - scored)
    assert len(held(tmp_path / "mine", group="document")) == 8


def test_a_column_of_the_table_of_offsets_groups_in_any_spelling(tmp_path):
    lines = [f"{n};S;13;18;{f' {p.upper()}' if n < 'd20' else p};x" for n, p in PATIENTS.items()]
    for document in CORPUS.training:
        write(tmp_path / f"{document.id}.txt", document.text)
    write(tmp_path / "gold.csv", "\n".join(["filename;label;off0;off1;Bed;ward", *lines]))
    assert held(tmp_path, group="bed") == held(CORPUS)
    with pytest.raises(SpanlabError, match="too few documents to split by ward"):
        held(tmp_path, group="ward")
    write(tmp_path / "no-rows.txt", "Nada")
    with pytest.raises(SpanlabError, match=r"no-rows of .* has no single Bed"):
        held(tmp_path, group="bed")
    write(tmp_path / "documents.csv", "filename,Bed\nno-rows.txt,p0\n")
    assert ("no-rows" in (scored := held(tmp_path, group="bed"))) == ("d00" in scored)


def test_folds_score_each_document_once_and_split_no_patient():
    folds = [held(CORPUS, folds=4, fold=fold) for fold in (1, 2, 3, 4)]
    assert sorted(name for fold in folds for name in fold) == NAMES
    assert sum(len(patients(fold)) for fold in folds) == 13
    assert {len(fold) for fold in folds} <= {9, 10, 11, 12}


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({"group": "patiend id"}, "Did you mean 'Patient ID'"),
        ({"folds": 14}, "only 13 differ"),
        ({"folds": 3, "fold": 4}, "fold cannot be 4"),
        ({"share": 20}, "share cannot be 20"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(split, message):
    with pytest.raises(SpanlabError, match=message):
        held(CORPUS, **split)


def test_given_splits_stand_and_what_they_share_is_reported(tmp_path):
    copy = case(CORPUS.training[39].text, "copy")
    splits = {"train": [*CORPUS.training[:14], copy], "test": CORPUS.training[38:]}
    write_corpus(Corpus("a", splits, "test", details=CORPUS.details), tmp_path / "a.jsonl", "jsonl")
    corpus = load_corpus(tmp_path / "a.jsonl", split=True)
    assert corpus.near_copies == ["copy"]
    assert "Patient ID in both training and evaluation: 2." in corpus.describe()


def test_splits_may_number_their_documents_alike_or_be_named_tables(tmp_path):
    for split, word in (("train", "gato"), ("test", "lobo")):
        write_brat(tmp_path / "brat" / split, [case(f"[{word}](S 1)", "1")])
        write(tmp_path / f"table/texts/{word}.txt", word)
        write(tmp_path / f"table/ner_{split}.tsv", f"doc\tlabel\tstart\tend\n{word}\tS\t0\t4")
    assert [d.id for d in load_corpus(tmp_path / "brat").documents] == ["1", "train-1"]
    assert held(tmp_path / "table") == {"lobo"}


def test_two_annotators_are_compared_on_the_texts_that_both_labelled(spanlab, tmp_path):
    first = [case("Un [perro pastor](S 1), su [tía](H 2) y [tos](S 3)", "a"), case("[x](S 1)", "b")]
    write_brat(tmp_path / "first", first)
    write_brat(
        tmp_path / "second", [case("Un [perro](S 1) pastor, su [tía](H 5) y [tos](S 3)", "a")]
    )
    report = json.loads(spanlab("agree first second --json"))
    assert (report["f1"], report["overlap"]["f1"]) == (pytest.approx(2 / 3), 1)
    assert report["kappa_of_words"] == pytest.approx(
        cohen_kappa_score([*"OSSOOHOS"], [*"OSOOOHOS"])
    )
    assert (report["same_codes"], report["documents"], report["only_in_first"]) == (0.5, 1, 1)
    assert "0.6667" in spanlab("agree second first")
    write_brat(tmp_path / "second", [case("Otro [perro](S 1)", "a")])
    assert "different texts for a" in spanlab("agree first second", status=1)
