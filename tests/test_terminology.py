"""Reading, indexing and searching terminologies."""

import gzip
import hashlib
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TAXA, write

from spanlab import SpanlabError, Terminology
from spanlab.terminology.names import NameIndex
from spanlab.terminology.spelling import keys
from spanlab.terminology.strings import Strings, Trigrams

TABLE = "code\tname\tparent\n8000/3\tNeoplasia maligna\t\n8140/3\tAdenocarcinoma, SAI\t8000/3\n"


def test_a_dump_gives_names_lineages_and_retired_codes(taxonomy):
    names = Terminology.open(taxonomy)
    assert len(names) == len(TAXA)
    assert all(names.name(str(code)) == name for code, _, name, *_ in TAXA)
    assert names.lineage("1280") == ["1280", "1279", "2", "1"]
    assert names.descendants[names.row("2")] == 8
    assert (names.current("11103"), names.name("11103")) == ("3052230", "Hepacivirus hominis")
    assert names.lookup("DÓG") == ["9615"]
    assert names.lookup("dogs") == names.lookup("Castellani and Chalmers 1919") == []
    with pytest.raises(SpanlabError, match="no code '4242'"):
        names.name("4242")


@pytest.mark.parametrize("form", ["zip", "gztar", "gz", "file"])
def test_every_packing_of_a_dump_has_the_same_content(taxonomy, tmp_path, form):
    if form == "gz":
        for path in taxonomy.iterdir():
            write(tmp_path / f"{path.name}.gz", gzip.compress(path.read_bytes()))
    paths = {"gz": tmp_path, "file": taxonomy / "names.dmp"}
    path = paths.get(form) or shutil.make_archive(tmp_path / "taxdump", form, taxonomy)
    assert Terminology.open(path).digest == Terminology.open(taxonomy).digest


@pytest.mark.parametrize("end", ["\r\n", "\r", "  \n"])
def test_a_dump_s_line_ends_make_no_difference(taxonomy, tmp_path, end):
    for path in taxonomy.iterdir():
        write(tmp_path / path.name, path.read_text("utf-8").replace("\n", end))
    assert Terminology.open(tmp_path).digest == Terminology.open(taxonomy).digest


def test_a_parent_without_a_row_is_reported(tmp_path, capsys):
    names = Terminology.open(write(tmp_path / "a.csv", "code,name,parent\n1,a,#REF!\n2,b,1\n"))
    assert names.lineage("2") == ["2", "1"] and "such as '#REF!'" in capsys.readouterr().err


def test_ncbis_dump_is_downloaded_checked_and_kept(server, taxonomy):
    site, _ = server
    content = site / shutil.make_archive(site / "taxdmp", "zip", taxonomy)
    write(site / "taxdmp.zip.md5", f"{'0' * 32}  taxdmp.zip\n")
    with pytest.raises(SpanlabError, match=r"download failed.*set SPANLAB_DATA"):
        Terminology.open("ncbi-taxonomy")
    write(site / "taxdmp.zip.md5", f"{hashlib.md5(content.read_bytes()).hexdigest()}  taxdmp.zip\n")
    assert Terminology.open("ncbi-taxonomy").name("562") == "Escherichia coli"
    content.unlink()
    assert "562" in Terminology.open("NCBI-Taxonomy")


def test_the_spanish_file_adds_its_translations(server):
    site, address = server
    content = b"9615\tCanis lupus familiaris\t\tscientific name\tCanis lupus familiaris\n"
    content += b"9615\tdog\t\tgenbank common name\tperro\textra\n"
    file = {
        "key": "ncbi-taxo-names-spanish_v2.dmp",
        "checksum": f"md5:{hashlib.md5(content).hexdigest()}",
        "links": {"self": f"{address}/{write(site / 'content', content).name}"},
    }
    write(site / "api/records/6451758", json.dumps({"files": [file]}))
    names = Terminology.open("ncbi-taxonomy-spanish")
    assert (names.lookup("Perro"), names.name("9615")) == (["9615"], "Canis lupus familiaris")


def test_a_table_saved_by_a_spreadsheet_is_the_same_table(tmp_path):
    messy = "\ufeffCIE-O\r\n\r\nCódigo;Nombre;Parent\r\n8000/3; Neoplasia maligna;\r\n;;\r\n"
    messy += '8140/3;"Adenocarcinoma, SAI";8000/3\r\n'
    clean = Terminology.open(write(tmp_path / "a.tsv", TABLE))
    assert clean.lineage("8140/3") == ["8140/3", "8000/3"]
    assert Terminology.open(write(tmp_path / "b.csv", messy)).digest == clean.digest


def test_a_changed_file_is_indexed_again(tmp_path):
    Terminology.open(write(tmp_path / "a.tsv", TABLE))
    assert "9" in Terminology.open(write(tmp_path / "a.tsv", TABLE + "9\tOtro\t\n"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "1\tperro\n", "no header row"),
        ("a.tsv", "code\tname\n", "has no names"),
        ("a.tsv", "code\tname\n1\tperro\n\tgato\n", "line 3: the code or the name is empty"),
        ("a.tsv", "code\tname\n1|2\tperro\n", "line 2: '1|2' is several codes"),
        ("a.tsv", "code\tname\tparent\n1\ta\t2\n2\tb\t1\n", "its own ancestor"),
        ("a.tsv", f"code\tname\n1\t{'a' * 3000}\n", "line 2: the name is over"),
        ("names.dmp", "1\t|\troot\t|\t\t|\tscientific name\t|\n2\t|\tBact", "line 2: not a taxon"),
        ("names.dmp.gz", "plain", "damaged"),
        ("a.zip", "plain", "damaged"),
        ("a.tar.gz", "plain", "damaged"),
    ],
    ids=range(10),
)
def test_a_malformed_terminology_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(SpanlabError, match=message):
        Terminology.open(write(tmp_path / name, content))


@given(st.lists(st.text(max_size=12), min_size=1, max_size=20))
def test_any_names_are_kept_and_found_by_their_own_words(names):
    assert list(map(Strings(Strings.pack(names)).__getitem__, range(len(names)))) == names
    index = NameIndex(NameIndex.pack(names, np.arange(len(names))))
    for name in names:
        expected = [n for n, other in enumerate(names) if sorted(keys(other)) == sorted(keys(name))]
        assert sorted(index.values[index.same_words(name)]) == (expected if keys(name) else [])


def test_trigram_cosines_agree_with_scikit_learn():
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = ["leishmania", "leptospira", "legionella", "salmonella", "listeria", "shigella"]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), binary=True).fit_transform(
        words
    )
    rows, cosines = Trigrams(Trigrams.pack(words)).nearest("legionella", 4)
    expected = (vectors @ vectors[2].T).toarray()[:, 0]
    assert cosines == pytest.approx(np.sort(expected)[::-1][:4])
    assert cosines == pytest.approx(expected[rows])
