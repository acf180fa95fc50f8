"""The public corpora: downloads from a local server, and the real files where they are at hand."""

import hashlib
import io
import json
import zipfile

import pytest
from samples import found, write

from spanlab import SpanlabError, load_corpus
from spanlab.corpora.catalogue import CATALOGUE
from spanlab.corpora.near_copies import find_near_copies
from spanlab.corpora.pool import unlabelled_pool

LIVINGNER = CATALOGUE["livingner"]
HEADER = "filename\tmark\tlabel\toff0\toff1\tspan\t"
IMPACT = "".join(f"\tis{n}\t{n}IDs" for n in ("Pet", "AnimalInjury", "Food", "Nosocomial"))


def bundle(extra_row=""):
    """An archive laid out like the official one."""
    content = {
        "training/text-files/a.txt": "Un perro.",
        "training/subtask2-Norm/training_entities_subtask2.tsv": f"{HEADER}code\n"
        f"a\tT1\tSPECIES\t3\t8\tperro\t9615 \nb\tT1\tSPECIES\t0\t4\tgato\t9685\n{extra_row}",
        "training/subtask3-Clinical-Impact/training_subtask3.tsv": f"filename{IMPACT}\n"
        "a\tYes\t9615" + "\tNo\tNA" * 3,
        "valid/text-files/c.txt": "Una mujer.",
        "valid/subtask2-Norm/validation_entities_subtask2.tsv": f"{HEADER}NCBITax\n"
        "c\tT1\tHUMAN\t4\t9\tmujer\t9606\n",
        "../../../escaped.txt": "stays inside",
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in content.items():
            archive.writestr(f"bundle/{name}", text)
    return buffer.getvalue()


@pytest.fixture
def publish(server):
    """Puts an archive on the server as Zenodo would."""
    site, address = server

    def put(content, checksum=None):
        checksum = f"md5:{checksum or hashlib.md5(content).hexdigest()}"
        file = {"key": LIVINGNER.archive, "size": len(content), "checksum": checksum}
        record = {"files": [file | {"links": {"self": f"{address}/content"}}]}
        write(site / f"api/records/{LIVINGNER.record}", json.dumps(record))
        return write(site / "content", content)

    return put


def test_a_download_is_read_kept_and_confined_to_its_folder(publish, own_cache, tmp_path):
    served = publish(bundle("a\tT2\tSPECIES\t0\t2\twrong\t1\n"))
    corpus = load_corpus("livingner")
    assert found(corpus.training[0]) == [("perro", "SPECIES")]
    assert corpus.training[0].impact == {"pet": ("9615",)}
    assert corpus.lexicon == [("gato", "SPECIES", ("9685",), "b")]
    assert corpus.errata == ["a, 0 to 2"]
    (escaped,) = tmp_path.rglob("escaped.txt")
    assert escaped.is_relative_to(own_cache / "corpora" / "livingner")
    served.unlink()
    assert load_corpus("livingner") == corpus


def test_a_corrupt_or_missing_download_names_the_fix_and_leaves_nothing(publish):
    with pytest.raises(SpanlabError, match=r"404.*set SPANLAB_DATA"):
        load_corpus("livingner")
    publish(bundle(), checksum="0" * 32)
    with pytest.raises(SpanlabError, match=r"hash.*set SPANLAB_DATA"):
        load_corpus("livingner")
    publish(bundle())
    assert len(load_corpus("livingner").evaluation) == 1


def test_an_archive_fetched_by_hand_serves_by_name_or_path(tmp_path, monkeypatch):
    archive = write(tmp_path / LIVINGNER.archive, bundle())
    monkeypatch.setenv("SPANLAB_DATA", str(tmp_path))
    assert load_corpus("livingner") == load_corpus(archive)
    write(archive, bundle("a\tT2\tSPECIES\t0\t2\twrong\t1\n"))
    with pytest.raises(SpanlabError, match=r"line 4: .* not 'wrong'"):
        load_corpus("livingner")


@pytest.mark.parametrize(
    ("name", "documents", "mentions", "near_copies", "errata"),
    [
        ("livingner", 500, 7106, 0, 0),
        ("socialdisner", 2500, 4252, 9, 1),
        ("meddocan", 250, 5661, 0, 0),
        ("cantemist", 300, 3635, 3, 0),
    ],
)
def test_the_real_corpora(public_data, name, documents, mentions, near_copies, errata):
    corpus = load_corpus(name)
    assert len(corpus.evaluation) == documents
    assert sum(len(document.mentions) for document in corpus.evaluation) == mentions
    assert (len(corpus.near_copies), len(corpus.errata)) == (near_copies, errata)


def test_the_pool_is_clean_for_another_corpus_too(public_data):
    pool = unlabelled_pool(load_corpus("livingner"), "livingner")
    evaluation = [document.text for document in load_corpus("meddocan").evaluation]
    assert not find_near_copies(pool.texts, evaluation).any()
    assert pool.counts["cantemist background"][1] >= 247  # the MEDDOCAN test cases that it holds
