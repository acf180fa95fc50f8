"""Corpora in other tools' formats: reading, writing, and what a round trip keeps."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import case, found, rows, write, write_brat

from spanlab import (
    Corpus,
    Document,
    Mention,
    SpanlabError,
    Study,
    from_datasets,
    from_pandas,
    load_corpus,
    to_datasets,
    to_pandas,
    write_corpus,
)
from spanlab.corpora import files
from spanlab.corpora.writing import FORMATS

TEXT = "Niño con hepatitis A y B 🤒.\r\nTiene #diabetestipo2"
RICH = Document(
    "uno",
    TEXT,
    (
        Mention(0, 4, "H", ("9606",), 0.75),
        Mention(9, 20, "S", ("12092", "H"), notes="asked twice"),
        Mention(9, 24, "S", ("hbv",), fragments=((9, 18), (23, 24))),
        Mention(9, 18, "D"),
        Mention(36, 44, "D"),
    ),
    {"pet": ("1",)},
)
WHOLE = Corpus(
    "whole",
    {"train": [RICH, Document("dos", "Nada.")], "test": [case("Su [tía](H 1).", "tres")]},
    "test",
    details={"uno": {"patient": "=p1"}, "tres": {"patient": "p2"}},
)
EXPECTED = [("Ana Gil", "PER"), ("gripe", "DIS")]


def lines(*records):
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)


def spans(*names):
    return [dict(zip(names, own, strict=True)) for own in ((0, 7, "PER"), (14, 19, "DIS"))]


SENTENCE, TRIPLES = "Ana Gil tiene gripe", [[0, 7, "PER"], [14, 19, "DIS"]]
NAMED, WORDS = spans("start", "end", "label"), SENTENCE.split()


@pytest.mark.parametrize(
    "record",
    [
        {"text": SENTENCE, "ents": NAMED, "sents": [], "tokens": [{"id": 0, "start": 0, "end": 3}]},
        {"text": SENTENCE, "ents": [], "spans": {"sc": NAMED, "chunks": NAMED[:1]}},
        [SENTENCE, {"entities": TRIPLES}],
        {"text": SENTENCE, "spans": NAMED, "answer": "accept", "_input_hash": 1, "label": "X"},
        {"id": 7, "text": SENTENCE, "label": TRIPLES, "Comments": []},
        {"id": 7, "data": SENTENCE, "labels": TRIPLES},
        {
            "text": SENTENCE,
            "entities": spans("start_offset", "end_offset", "label"),
            "relations": [],
        },
        {"tokens": WORDS, "ner_tags": ["B-PER", "I-PER", "O", "B-DIS"]},
    ],
)
@pytest.mark.parametrize("layout", ["lines", "windows", "list"])
def test_each_tools_json_gives_the_same_mentions(tmp_path, record, layout):
    content = {
        "lines": lines(record),
        "windows": f"\ufeff\r\n{lines(record)}\n".replace("\n", "\r\n"),
        "list": json.dumps([record], indent=2),
    }[layout]
    (document,) = load_corpus(write(tmp_path / "a.JSONL", content)).training
    assert (document.text, found(document)) == (SENTENCE, EXPECTED)


@pytest.mark.parametrize(
    "tags",
    [
        "B-PER I-PER O B-DIS",
        "I-PER I-PER O I-DIS",
        "B-PER E-PER O S-DIS",
        "b-PER l-PER o u-DIS",
        "PER PER O DIS",
    ],
)
@pytest.mark.parametrize(
    ("name", "head", "between"),
    [
        ("a.conll", "", "\t"),
        ("a.txt", "\ufeff-DOCSTART- -X- O O\n\n", " NN I-NP "),
        ("a.tsv", "Token\tTag\n", "\t"),
        ("a.iob2", "# id = a\n# text = type O\n", "  "),
    ],
)
def test_conll_in_any_scheme_and_layout_gives_the_same_mentions(
    tmp_path, tags, name, head, between
):
    body = "".join(f"{word}{between}{tag}\n" for word, tag in zip(WORDS, tags.split(), strict=True))
    path = write(tmp_path / name, (head + body + "\n\n").replace("\n", "\r\n"))
    (document,) = load_corpus(path).training
    assert (document.text, found(document)) == (SENTENCE, EXPECTED)


def test_conll_files_named_like_splits_are_splits_of_sentences(tmp_path):
    write(tmp_path / "train.txt", "# O\nuno B\n\ndos B\ntres I\n")
    write(tmp_path / "test.txt", "cuatro I\n")
    write(tmp_path / "README.txt", "About these files")
    corpus = load_corpus(tmp_path)
    assert [d.text for d in corpus.training] == ["# uno", "dos tres"]
    assert found(corpus.evaluation[0]) == [("cuatro", "ENTITY")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n\n{"text": ', "a.jsonl, line 3: not JSON"),
        ("a.jsonl", "[" * 10**5, "not JSON"),
        ("a.jsonl", lines({"txt": "a"}), 'line 1: the record has no "text"'),
        ("a.jsonl", lines({"text": "a", "spans": [{"start": 0, "end": 1}]}), "Field required"),
        ("a.jsonl", lines({"text": "a", "label": [[1, 0, "X"]]}), "not start before it ends"),
        ("a.jsonl", lines({"text": "a", "label": [[0, 5, "X"]]}), "runs past the text"),
        ("a.jsonl", lines({"text": "a", "label": ["positive"]}), "a mention is wrong"),
        ("a.jsonl", lines({"tokens": ["a"], "ner_tags": [1]}), "by a name such as B-PER"),
        ("a.jsonl", lines(*[{"id": 1, "text": "a"}] * 2), "line 2: the id '1' is also"),
        ("a.jsonl", lines({"text": "a", "split": "tset"}), "the split is 'tset'"),
        ("a.jsonl", '{"text": "\\ud83d"}', "half an emoji"),
        ("a.jsonl", "", "holds no documents"),
        ("a.conll", "a\tB-X\nb\tX\n", "line 2: 'X' is not a tag"),
        ("a.conll", "a\tO\nb\n\nc\n", "line 4: the token has no tag"),
        ("a.conll", "B-X\ta\nO\tc\n", "no tags in its last column"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, name, content, message):
    with pytest.raises(SpanlabError, match=message):
        load_corpus(write(tmp_path / name, content))


def test_a_text_past_the_limit_is_refused_in_any_format(tmp_path):
    word = "a" * (files.MAX_TEXT_BYTES + 1)
    for name, content in (("a.jsonl", lines({"text": word})), ("a.conll", f"{word}\tO\n")):
        with pytest.raises(SpanlabError, match="line 1: the text is over the limit of 10 MiB"):
            load_corpus(write(tmp_path / name, content))


@pytest.mark.parametrize(
    ("text", "start", "cause"),
    [("🤒🤒 un perro y", 8, "an emoji as two"), ("Un\r\ngran perro y", 8, "CRLF as one")],
)
def test_other_ways_of_counting_need_the_mentions_text(tmp_path, text, start, cause):
    def read(**quote):
        span = {"start": start, "end": start + 5, "label": "S", **quote}
        return load_corpus(write(tmp_path / "a.jsonl", lines({"text": text, "spans": [span]})))

    assert found(read(text="perro").training[0]) == [("perro", "S")]
    for quote in ({}, {"text": "gato"}):
        with pytest.raises(SpanlabError, match=cause):
            read(**quote)


LOST = {
    "jsonl": [],
    "tsv": ["clinical impact of 2"],
    "brat": ["clinical impact of 2", "confidence of 1"],
    "spacy": ["impact", "confidence of 1", "notes of 1", "gaps in 1", "Whole words, 1"],
    "doccano": ["impact", "codes of 4", "confidence of 1", "notes of 1", "gaps in 1"],
    "conll": ["spacing", "impact", "codes of 3", "confidence", "2 mention(s) as", "gaps", "Whole"],
}


@pytest.mark.parametrize("to", LOST)
def test_a_format_keeps_what_it_can_and_names_the_rest(tmp_path, to):
    lost = write_corpus(WHOLE, tmp_path / "out", to)
    assert len(lost) == len(LOST[to]) and all(part in " ".join(lost) for part in LOST[to]), lost
    back = load_corpus(tmp_path / "out")
    assert back.details == WHOLE.details and [d.id for d in back.evaluation] == ["tres"]
    (copy,) = (document for document in back.training if document.id == "uno")
    kept = {m[:3] for m in RICH.mentions if to != "conll" or m.end not in (18, 20)}
    assert {m[:3] for m in copy.mentions} == kept
    assert to not in ("jsonl", "tsv") or copy.mentions == RICH.mentions


@st.composite
def documents(draw):
    text = draw(st.text('ab #"\t\n\r🤒\u0301\u200b\u2028\ufeff', min_size=1, max_size=14))
    offsets = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    bounds = draw(st.lists(offsets, min_size=1, max_size=3, unique_by=tuple))
    return Document("a", text, tuple(Mention(*own, "X", ("1",)) for own in bounds))


@pytest.mark.parametrize("to", FORMATS)
@settings(max_examples=60)
@given(document=documents())
def test_any_mentions_come_back_or_are_said_to_be_lost(tmp_path_factory, to, document):
    out = tmp_path_factory.mktemp("any") / "out"
    given = [document, case("Un [perro](S 1)", "b")]
    try:
        lost = " ".join(write_corpus(given, out, to))
    except SpanlabError as error:
        assert to in ("doccano", "spacy") and "if its tool counted" in str(error)  # no quotes
        return
    copy = load_corpus(out).training[0]
    if to in ("jsonl", "tsv", "doccano"):
        assert "mention(s) as" not in lost and "spacing" not in lost
    if "mention(s) as" not in lost and "no words" not in lost and to != "plain-conll":
        assert sorted(m[:3] for m in copy.mentions) == sorted(m[:3] for m in document.mentions)


def test_conll_is_written_as_other_tools_read_it(tmp_path):
    documents = [case("[E. coli](S 1) y [tos](D 2). Bien", "a")]
    assert write_corpus(documents, tmp_path / "a.conll", "conll", scheme="bioes")
    assert [row[0::3] for row in rows(tmp_path / "a.conll")] == [
        *(["E", "B-S"], [".", "I-S"], ["coli", "E-S"], ["y", "O"], ["tos", "S-D"], [".", "O"]),
        *([""], ["Bien", "O"], [""]),
    ]
    assert rows(tmp_path / "a.conll")[2] == ["coli", "a", "3_7", "E-S"]
    write_corpus(documents, tmp_path / "b.conll", "plain-conll", scheme="IO")
    assert rows(tmp_path / "b.conll")[:3] == [["-DOCSTART-", "O"], [""], ["E", "I-S"]]


def test_spacys_tokens_are_those_that_it_would_rebuild(tmp_path):
    write_corpus([case(" a  #[b ](S 1)\u200bc\n d")], tmp_path / "a.jsonl", "spacy")
    record = json.loads((tmp_path / "a.jsonl").read_text("utf-8"))
    tokens = [record["text"][token["start"] : token["end"]] for token in record["tokens"]]
    assert tokens == [" ", "a", " ", "#", "b", "\u200b", "c", "\n ", "d"]
    assert record["ents"] == [{"start": 5, "end": 6, "label": "S", "kb_id": "1"}]


def test_brats_other_lines_survive_json_and_are_named_elsewhere(spanlab, tmp_path):
    standoff = (
        "T7\tS 0 9;10 11\thepatitis A\nT3\tS 0 9;14 15\thepatitis B\n"
        "N1\tReference T3 NCBI:10407\tHBV\nR1\tSame Arg1:T7 Arg2:T3\t\nA1\tNegated T3\n"
    )
    write(tmp_path / "in/a.txt", "hepatitis\nA y B")
    write(tmp_path / "in/a.ann", standoff)
    assert "Nothing was lost" in spanlab("convert in a.jsonl --to jsonl")
    assert "Nothing was lost" in spanlab("convert a.jsonl back --to brat")
    assert (tmp_path / "back/a.ann").read_text() == standoff
    assert "brat's relations" in spanlab("convert in table --to tsv")
    corpus = load_corpus(tmp_path / "in")
    fewer = [corpus.training[0].with_mentions(corpus.training[0].mentions[1:])]
    write_corpus(replace(corpus, splits={"train": fewer}), tmp_path / "fewer", "brat")
    assert "R1" not in (tmp_path / "fewer/a.ann").read_text()


def test_convert_never_replaces_its_input_nor_leaves_its_folder(spanlab, tmp_path):
    names = ["../../up", "A", "a", "con", "c:d"]
    write(tmp_path / "in/a.jsonl", lines(*({"id": name, "text": name} for name in names)))
    assert "change the input" in spanlab("convert in in/a.jsonl --to doccano", status=1)
    assert "is not empty" in spanlab("convert in/a.jsonl in --to brat", status=1)
    assert "Did you mean 'conll'" in spanlab("convert in out --to conl", status=1)
    assert "ids of 4 document(s)" in spanlab("convert in deep/er/out --to brat")
    written = list(tmp_path.rglob("*.txt"))
    assert {path.parent for path in written} == {tmp_path / "deep/er/out"}
    assert sorted(path.read_text() for path in written) == sorted(names)


def test_a_table_alone_converts_with_its_texts(spanlab, tmp_path, demo):
    write_brat(tmp_path / "gold", demo.evaluation)
    assert "The texts" in spanlab("convert gold apart/all.tsv --to tsv")
    spanlab("convert apart/all.tsv back --to brat --texts gold")
    assert json.loads(spanlab("score gold back --task norm --json"))["f1"] == 1
    spanlab("convert gold all.tsv --to tsv")  # now with two copies of each text below it
    assert len(load_corpus(tmp_path / "all.tsv").documents) == len(demo.evaluation)


def test_an_id_that_ends_like_a_file_name_survives_a_table(tmp_path):
    corpus = Corpus(
        "a", {s: [case(f"{s} [x](S 1)", f"{s}.txt")] for s in ("train", "test")}, "test"
    )
    assert list(Study(corpus=corpus).tag(["dictionary"])["dictionary"].predictions) == ["test.txt"]
    assert write_corpus(corpus, tmp_path / "out", "tsv") == [
        "The clinical impact of 2 document(s)."
    ]


@pytest.mark.parametrize("to", ["plain-conll", "conll", "jsonl"])
def test_predictions_are_matched_by_their_text_in_any_order(spanlab, tmp_path, demo, to):
    theirs = [
        replace(d, id=str(number), mentions=d.mentions[1:])
        for number, d in enumerate(demo.evaluation[::-1])
    ]
    write_corpus(theirs, path := tmp_path / f"p.{to.removeprefix('plain-')}", to)
    write(path, path.read_text("utf-8").replace("-DOCSTART-\tO\n", ""))  # only sentences are left
    count = sum(len(document.mentions) for document in demo.evaluation)
    scores = json.loads(spanlab(f"score demo {path} --json"))
    assert (scores["precision"], scores["recall"]) == (1, pytest.approx(1 - len(theirs) / count))
    write(path, path.read_text("utf-8").replace("años", "anos", 1))
    assert "has no text like the gold's" in spanlab(f"score demo {path}", status=1)


def test_pandas_and_datasets_hold_everything():
    for back in (from_pandas(*to_pandas(WHOLE)), from_datasets(to_datasets(WHOLE))):
        assert (back.splits, back.details) == (WHOLE.splits, WHOLE.details)


def test_a_users_own_frames_and_tagged_tokens_are_read():
    texts = pd.DataFrame({"ID": [1, 2], "Text": [SENTENCE, "Nada"], "patient": [5, None]})
    mentions = pd.DataFrame(NAMED).assign(filename="1.txt", code=[9606, None])
    corpus = from_pandas(texts, mentions)
    assert found(corpus.training[0]) == EXPECTED and corpus.details == {"1": {"patient": 5}}
    assert corpus.training[0].mentions[0].codes == ("9606",)
    with pytest.raises(SpanlabError, match="cite '3'"):
        from_pandas(texts, mentions.assign(filename=3))

    dataset = to_datasets(corpus)["train"].select_columns(["tokens", "ner_tags"])
    tags = dataset.features["ner_tags"].feature.int2str(dataset[0]["ner_tags"])
    assert tags == ["B-PER", "I-PER", "O", "B-DIS"]
    both = from_datasets({"train": dataset, "validation": dataset})
    assert found(both.evaluation[0]) == EXPECTED
