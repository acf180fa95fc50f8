"""Reading corpora by path, and keeping near-copies out."""

import csv
import io
import random
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import case, found, write, write_brat

from spanlab import Mention, SpanlabError, load_corpus
from spanlab.corpora import files, tables
from spanlab.corpora.near_copies import find_near_copies
from spanlab.corpora.pool import unlabelled_pool
from spanlab.documents import IMPACT_AXES, entries
from spanlab.text.words import fold

TEXT = 'Niño con NA y "gripe, A".'
ROWS = [
    ["a", "H", "0", "4", "Niño"],
    ["a", "S", "9", "11", "NA"],
    ["a", "S", "14", "24", '"gripe, A"'],
]
HEADER = ["filename", "label", "off0", "off1", "span"]
EXPECTED = [("Niño", "H"), ("NA", "S"), ('"gripe, A"', "S")]


def table(rows=ROWS, header=HEADER, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([header, *rows])
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "\n".join("\t".join(row) for row in [HEADER, *ROWS]),
        table(delimiter="\t"),
        "\ufeff" + table(),
        table(delimiter=";", quoting=csv.QUOTE_ALL),
        table(header=[name.upper() for name in HEADER], lineterminator="\r"),
        table(header=["tweets_id", "type", "begin", "end", "extraction"]),
        "My corpus, 2026\n\n" + table([ROWS[0], [], [""] * 5, *ROWS[1:]]),
        table([["a.txt", *row[1:]] for row in ROWS]),
        table([row[:4] for row in ROWS], HEADER[:4]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    write(tmp_path / "texts/a.txt", TEXT)
    path = write(tmp_path / "gold.csv", content)
    assert (
        found(load_corpus(path).training[0]) == found(load_corpus(tmp_path).training[0]) == EXPECTED
    )


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("NCBITax", ["9606.0", "1|2"], [("9606",), ("1", "2")]),
        ("code", ["9606.0", ""], [("9606",), ()]),
        ("code", ["250.0", "250.1"], [("250.0",), ("250.1",)]),
    ],
)
def test_whole_numbers_saved_as_floats_are_read_whole(tmp_path, header, cells, expected):
    rows = [["a", "RAZO\u0301N", "0.0", "4.0", cell] for cell in cells]
    mentions = tables.read_mentions(write(tmp_path / "t.csv", table(rows, [*HEADER[:4], header])))
    assert mentions["a"] == [Mention(0, 4, "RAZÓN", codes) for codes in expected]


def test_stray_quotes_in_a_table_without_quoting_swallow_no_rows(tmp_path):
    rows = "\t".join(HEADER) + '\na\tS\t0\t2\t"x\na\tS\t3\t4\ty\na\tS\t5\t7\tz"\n'
    assert len(tables.read_mentions(write(tmp_path / "t.tsv", rows))["a"]) == 3


@given(st.text('ab "\t\n\r,;🤒\ufeff\u2028\x85', min_size=1, max_size=12), st.data())
def test_submission_files_round_trip(tmp_path_factory, text, data):
    starts = data.draw(st.lists(st.integers(0, len(text) - 1), min_size=1, max_size=3))
    mentions = [
        Mention(s, data.draw(st.integers(s + 1, len(text))), "S", ("1", "H")) for s in starts
    ]
    folder = tmp_path_factory.mktemp("round-trip")
    write(folder / "a.txt", text)
    rows = [tables.submission_row("a", "T1", m, text[m.start : m.end], True) for m in mentions]
    path = write(folder / "a.tsv", tables.submission_header(True) + "".join(rows))
    assert list(load_corpus(path).training[0].mentions) == mentions


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            table([["a", "H", "1", "5", "Niño"]]),
            r"gold.csv, line 2: in a, .* is 'iño ', not 'Niño'",
        ),
        (table([["a", "H", "0", "99", ""]]), "line 2: .* runs past the text"),
        (table([["a", "H", "4", "0", ""]]), "line 2: '4' to '0' is not a span"),
        (table([["a", "H", "1.234", "2", ""]]), "line 2: .* whole numbers"),
        (table([["a", "", "0", "4", ""]]), "line 2: .* label is empty"),
        (table([ROWS[0], ["b", "H", "0", "4", ""]]), "line 3: there is no b.txt"),
        (table([[*ROWS[0], "more"]]), "line 2: 6 cells under 5 headers"),
        (table(header=["filename", "label", "off0", "x", "span"]), r"column\(s\) off1"),
        (table().encode("cp1252"), "line 2: not UTF-8"),
        (table().encode("utf-16-le"), "not UTF-8"),
        ("", "no header row"),
    ],
)
def test_a_bad_table_is_refused_with_its_line_and_cause(tmp_path, content, message):
    write(tmp_path / "a.txt", TEXT)
    with pytest.raises(SpanlabError, match=message):
        load_corpus(write(tmp_path / "gold.csv", content))


def test_brat_notes_codes_and_fragments(tmp_path):
    write(tmp_path / "a.txt", "hepatitis A y B")
    lines = [
        "\ufeffT1\tS 0 11\thepatitis A",
        "#1\tAnnotatorNotes T1\t8000/6",
        "",
        "T2\tS 0 9;14 15\thepatitis B",
        "#2\tAnnotatorNotes T2\tasked 2 times",
        "N1\tReference T2 NCBI:10407\tHBV",
        "R1\tSame Arg1:T1 Arg2:T2",
    ]
    write(tmp_path / "a.ann", "\r\n".join(lines))
    assert load_corpus(tmp_path).training[0].mentions == (
        Mention(0, 11, "S", ("8000/6",)),
        Mention(0, 15, "S", ("10407",), fragments=((0, 9), (14, 15)), notes="asked 2 times"),
    )
    write(tmp_path / "a.ann", "T1\tS 0 11\thepatitis A\nT2\tS zero 3\thep")
    with pytest.raises(SpanlabError, match=r"a\.ann, line 2: not a brat annotation"):
        load_corpus(tmp_path)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("\ufeffUn perro", 4),
        ("\ufeffUn perro", 3),
        ("Un\r\n\r\nperro", 6),
        ("Un\r\n\r\nperro", 4),
        ("🤒🤒 perro y", 3),
        ("🤒🤒 perro y", 5),
    ],
)
def test_the_quoted_text_settles_how_offsets_were_counted(tmp_path, text, start):
    write(tmp_path / "a.txt", text)
    write(tmp_path / "a.ann", f"T1\tS {start} {start + 5}\tperro\n")
    document = load_corpus(tmp_path).training[0]
    assert (document.text, found(document)) == (text, [("perro", "S")])


def test_folders_named_like_splits_are_splits_and_lose_their_near_copies(tmp_path, demo):
    copy = case(f"Header. {demo.evaluation[0].text.upper()}", "copy")
    write_brat(tmp_path / "Training", [*demo.training[:3], copy])
    write_brat(tmp_path / "dev-set", demo.training[3:5])
    write_brat(tmp_path / "test" / "brat", demo.evaluation[:2])
    corpus = load_corpus(tmp_path)
    assert (len(corpus.training), len(corpus.evaluation), corpus.near_copies) == (5, 2, ["copy"])
    assert corpus.training_scope == "5 of 6 training texts"


def test_an_unlabelled_folder_joins_the_pool_without_its_near_copies(tmp_path, demo):
    write_brat(tmp_path / "train", demo.training[:2])
    write_brat(tmp_path / "test", demo.evaluation[:1])
    write(tmp_path / "Unlabelled/new.txt", "Otro caso.")
    write(tmp_path / "Unlabelled/copy.txt", demo.evaluation[0].text)
    pool = unlabelled_pool(load_corpus(tmp_path), tmp_path)
    assert pool.texts == [demo.training[0].text, demo.training[1].text, "Otro caso."]
    assert pool.counts["unlabelled"] == (2, 1)


def test_a_corpus_without_splits_is_split_only_on_request(tmp_path, demo):
    write_brat(tmp_path / "mine", demo.training[:10])
    archive = shutil.make_archive(tmp_path / "mine", "zip", tmp_path, "mine")
    assert load_corpus(archive).training == load_corpus(tmp_path / "mine").training
    assert len(load_corpus(archive).training) == 10
    corpus = load_corpus(archive, split=True)
    assert (corpus.name, len(corpus.training), len(corpus.evaluation)) == ("mine", 8, 2)


def test_a_misspelt_corpus_and_an_oversized_text_are_refused(tmp_path):
    with pytest.raises(SpanlabError, match="Did you mean 'livingner'"):
        load_corpus("livinger")
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(files.MAX_TEXT_BYTES + 1)
    with pytest.raises(SpanlabError, match="limit of 10 MiB"):
        files.read_text(tmp_path / "a.txt")


@pytest.mark.parametrize("seed", range(5))
def test_near_copies_agree_with_brute_force(seed):
    generator = random.Random(seed)
    evaluation = [generator.choices("abcdefghij", k=generator.randint(8, 40)) for _ in range(8)]
    texts = [
        generator.choices("abc", k=5) + generator.choice(evaluation)[: generator.randint(0, 40)]
        for _ in range(60)
    ]

    def eights(words):
        return {tuple(words[i : i + 8]) for i in range(len(words) - 7)}

    expected = [
        any(2 * len(eights(text) & eights(e)) >= len(eights(e)) for e in evaluation)
        for text in texts
    ]
    marks = find_near_copies([", ".join(t) for t in texts], [" ".join(e) for e in evaluation])
    assert marks.tolist() == expected and 0 < sum(expected) < 60


def test_short_texts_are_copies_only_when_equal():
    assert find_near_copies(["Tengo gripe!", "tengo", ""], ["tengo gripe", ""]).tolist() == [
        1,
        0,
        0,
    ]


def test_the_demo_corpus_gives_every_notebook_something_to_work_on(demo):
    assert len(demo.training) + len(demo.evaluation) >= 150 and not demo.near_copies
    assert not any("](" in d.text for d in demo.training + demo.evaluation)
    for split in demo.splits.values():
        assert all(entry.codes for entry in entries(split))
        assert any(len(entry.text.split()) >= 4 for entry in entries(split))
        axes = Counter(axis for document in split for axis in document.impact)
        assert set(axes) == set(IMPACT_AXES) and min(axes.values()) >= 5
    seen = {fold(entry.text) for entry in entries(demo.training)}
    assert sum(fold(entry.text) not in seen for entry in entries(demo.evaluation)) >= 30
