"""Our linker: codes never seen in training, documents' abbreviations, confidence and abstention."""

import shutil

import pytest
from samples import case, rows, write, write_brat

from spanlab import Entry, Linker, RetrievalLinker, SpanlabError, Study, load_corpus
from spanlab.analysis import linking
from spanlab.documents import entries
from spanlab.terminology.hierarchy import FILE
from spanlab.terminology.index import Terminology
from spanlab.text.words import fold_word

TRAINING = [
    case(
        "[E. coli](S 562), [perro](S 9615), [Staphylococcus aureus](S 1280), [madre](H 9606)", "a"
    ),
    case("[hepatitis B](S 10407), [hepatitis C](S 11103), [niño](H 9606), [mujer](H 9606)", "b"),
    case("[SARM](S 1280|H), [cepa](S 2), [cepa](S 2), [cepa](S 2759)", "c"),
]


@pytest.fixture(scope="module")
def linker(taxonomy, tmp_path_factory):
    """It has been saved and moved, and the terminology that it was trained with is gone."""
    folder = tmp_path_factory.mktemp("retrieval")
    shutil.copytree(taxonomy, folder / "dump")
    RetrievalLinker(terminology=folder / "dump").fit(TRAINING).save(folder / "model")
    shutil.rmtree(folder / "dump")
    return Linker.load((folder / "model").rename(folder / "moved"))


def linked(linker, marked):
    return ["|".join(codes) for codes in linker.link([case(marked)])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Staphylococcus lugdunensis", "28035"),
        ("estafilococos lugdunensis", "28035"),
        ("Staphilococus lugdunesnis", "28035"),
        ("S. lugdunensis", "28035"),
        ("LEPTOSPIRAS", "171"),
        ("leptospirosis", "171"),
        ("Entamóeba", "5758"),
        ("perros", "9615"),
        ("hepatitis B y C", "10407|11103"),
        ("Toxocara canis o cati", "6265|6266"),
        ("Hepacivirus hominis", "11103"),  # the corpus's own, retired, number for it
        ("sarm", "1280|H"),
        ("qqqzzz", ""),
        ("coli " * 200, ""),
    ],
    ids=lambda value: value[:30],
)
def test_a_mention_gets_its_codes_or_none(linker, text, expected):
    assert linked(linker, f"Hay [{text}](S 0).") == [expected]


def test_the_document_decides_what_an_initial_stands_for(linker):
    assert linked(linker, "[E. coli](S 0)") == ["562"]
    assert linked(linker, "Quistes de Entamoeba coli. Sigue [E. coli](S 0).") == ["110766"]
    both = "[Entamoeba coli](S 0), [E. coli](S 0); [Escherichia coli](S 0), [E. coli](S 0)"
    assert linked(linker, both) == ["110766", "110766", "562", "562"]
    assert linked(linker, "[Staphylococcus lugdunensis](S 0) ([SLG](S 0))") == ["28035"] * 2
    apart = [Entry("Entamoeba coli", "S", (), "a"), *(Entry("E. coli", "S", (), d) for d in "ab")]
    assert linker.link(apart) == [("110766",), ("110766",), ("562",)]


def test_an_answer_has_a_name_a_confidence_and_runners_up(linker):
    new, mixed, human, other = linker.explain(
        [Entry("Campylobacter coli", "S"), Entry("cepa", "S"), Entry("tío", "H"), Entry("dog", "X")]
    )
    chances = [new.confidence, *(own.confidence for own in new.runners_up)]
    assert new.name == "Campylobacter coli" and len(chances) == 5
    assert chances == sorted(chances, reverse=True) and 0.5 < sum(chances) <= 1
    assert (mixed.name, mixed.runners_up[0].name) == ("Bacteria", "Eukaryota")
    assert (human.name, other.codes) == ("Homo sapiens", ())


def test_a_model_without_its_terminology_file_is_damaged_not_weaker(linker, tmp_path):
    linker.save(tmp_path / "model")
    (tmp_path / "model" / FILE).unlink()
    with pytest.raises(SpanlabError, match="damaged"):
        Linker.load(tmp_path / "model")


def test_auto_takes_the_taxonomy_only_for_its_own_codes(taxonomy, tmp_path, monkeypatch):
    assert RetrievalLinker().fit([case("[carcinoma](M 8010/3)")]).names is None  # nothing fetched
    with pytest.raises(SpanlabError, match="set terminology to none"):
        RetrievalLinker().fit(TRAINING)
    shutil.copytree(taxonomy, tmp_path / "ncbi-taxonomy")
    monkeypatch.setenv("SPANLAB_DATA", str(tmp_path))
    assert RetrievalLinker().fit(TRAINING).names
    assert RetrievalLinker().fit([case("[aspirina](D 2), [insulina](D 562)")]).names is None


def test_the_commands_use_a_table_and_show_details(spanlab, tmp_path):
    write_brat(tmp_path / "mine", [case("[Carcinoma](M 8010/3) y [linfoma](M 9590/3)")])
    write(tmp_path / "codes.csv", "Code,Name\n8010/3,Carcinoma\n8720/3,Melanoma maligno\n")
    train = "train --tagger dictionary --corpus mine --out model --terminology codes.csv"
    assert "Add --linker retrieval" in spanlab(f"{train} --linker svm", status=1)
    spanlab(f"{train} --linker retrieval -p linker.runners_up 1")
    table = "filename\tlabel\toff0\toff1\tspan\na\tM\t0\t9\tmelanomas malignos\nb\tM\t0\t3\txyz\n"
    write(tmp_path / "given.tsv", table)
    assert "1 got no code" in spanlab("link model given.tsv --out out.tsv --details")
    header, melanoma, nothing = rows(tmp_path / "out.tsv")
    assert header[6:] == ["NCBITax", "name", "link_confidence", "runners_up"]
    assert melanoma[6:8] == ["8720/3", "Melanoma maligno"] and nothing[6:9] == ["", "", ""]
    assert "2 got no code" in spanlab("link model given.tsv --out out.tsv --min-confidence 1")
    assert rows(tmp_path / "out.tsv")[1][6:] == [""]
    assert "cannot be 7" in spanlab("link model given.tsv --out o.tsv --min-confidence 7", status=1)


@pytest.mark.parametrize(
    ("gold", "answer", "expected"),
    [
        ("1280", "1280|H", "only H differs"),
        ("1279", "1280", "too narrow: below the taxon"),
        ("1280", "28035", "meets it 1 level up"),
        ("1280", "562", "2 levels up"),
        ("1280", "9615", "3 to 5 levels up"),
        ("1280", "562|1280", "several or unlisted codes"),
        ("1280", "", "no answer"),
    ],
)
def test_how_far_up_a_wrong_answer_lies(taxonomy, gold, answer, expected):
    pair = (tuple(filter(None, own.split("|"))) for own in (gold, answer))
    assert linking.distance(Terminology.open(taxonomy), *pair) == expected


def test_the_causes_of_lost_codes_add_up(demo):
    results = Study().link(["lookup"], "dictionary")
    table = linking.error_sources(demo, results).query("mentions == 'all'")
    found = {(name, *m[:4]) for name, own in results["lookup"].predictions.items() for m in own}
    gold = [(d.id, *m[:4]) for d in demo.evaluation for m in d.mentions if m.label == "SPECIES"]
    assert table["value"].sum() == pytest.approx(sum(m not in found for m in gold) / len(gold))


def test_it_reaches_its_targets_on_livingner_and_is_calibrated(public_data):
    corpus = load_corpus("livingner")
    links = RetrievalLinker().fit(corpus.training, corpus.lexicon).explain(corpus.evaluation)
    seen = {fold_word(entry.text) for entry in corpus.training_entries}
    pairs = zip(entries(corpus.evaluation), links, strict=True)
    every = [(e, link, e.codes == link.codes) for e, link in pairs if e.label == "SPECIES"]
    unseen = [(link, right) for e, link, right in every if fold_word(e.text) not in seen]
    assert (len(every), len(unseen)) == (3817, 710)
    assert sum(right for *_, right in every) / len(every) >= 0.94
    assert (accuracy := sum(right for _, right in unseen) / len(unseen)) >= 0.68
    stated = sum(link.confidence or 0 for link, _ in unseen) / len(unseen)
    assert stated == pytest.approx(accuracy, abs=0.05)
    assert sum(right and "H" in link.codes for link, right in unseen) > 20
