"""What users stored opens in every later release.

`stored/v<N>` was written by the release that introduced format version N. Never write it again:
add a folder for the new version, and a migration for the old.
"""

from pathlib import Path

import pytest

from spanlab import Document, Entry, System, store
from spanlab.analysis import searches
from spanlab.bench import suite, tables
from spanlab.experiments.search import as_study
from spanlab.results import Result

VERSIONS = sorted(Path(__file__).with_name("stored").glob("v*"))
MODELS = [path.parent for version in VERSIONS for path in sorted(version.glob("*/spanlab.json"))]
EXPECTED = [(6, 11, "PET", ("1",)), (14, 19, "KIN", ("2",))]


def test_the_current_format_has_a_sample():
    assert VERSIONS[-1].name == f"v{max(store.FORMAT_VERSIONS.values())}"


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"only_predict": True}], ids=str)
@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_still_tags_and_links(model, options):
    (tagged,) = System.load(model, **options).predict(
        [Document("a", "tiene perro y madre con tos.")]
    )
    assert [mention[:4] for mention in tagged.mentions] == EXPECTED


def test_a_stored_ranker_and_terminology_still_give_the_same_answer():
    (link,) = System.load(VERSIONS[1] / "retrieval").linker.explain(
        [Entry("Toxocara catis", "SPECIES")]
    )
    assert link[:3] == (("6266",), "Toxocara cati", pytest.approx(0.7704, abs=1e-3))


@pytest.mark.parametrize(("model", "codes"), [("retrieval", ("1",)), ("classifiers", ("1", "2"))])
def test_a_stored_classifier_of_impact_still_answers(model, codes):
    case = Document("a", "tiene perro y madre con tos.")
    assert System.load(VERSIONS[1] / model).predict([case])[0].impact == {"pet": codes}


def test_a_stored_tagger_still_reaches_inside_a_word():
    (tagged,) = System.load(VERSIONS[2] / "dictionary").predict([Document("a", "un superperro")])
    assert [mention[:3] for mention in tagged.mentions] == [(8, 13, "PET")]


def test_a_stored_best_still_reads_new_words_as_it_did():
    (tagged,) = System.load(VERSIONS[2] / "best").predict([Document("b", "Perros, madres y tos")])
    sure = {m[:2]: m.confidence for m in tagged.mentions if m.confidence > 0.7}
    assert sure == pytest.approx({(0, 6): 0.894, (8, 14): 0.942}, abs=0.02)


def test_a_stored_result_still_opens():
    result = Result("result", VERSIONS[0] / "result")
    assert [mention[:4] for mention in result.predictions["007"]] == EXPECTED
    assert result.learned_from == {"a", "c"}
    assert result.table("history")["epoch"].tolist() == [1, 2, 3]


def test_a_stored_search_still_opens():
    study = store.read_manifest(VERSIONS[1] / "search.json", "search")
    assert searches.ranked(study)["learning_rate"].tolist() == [0.01, 1e-07]
    assert len(as_study(study["space"], study["trials"]).trials) == 2


def test_a_stored_benchmark_still_opens():
    report = tables.read_report(VERSIONS[1] / "benchmark.json")
    assert tables.ratios(report)["peer"].tolist() == ["bootstrap: careful", "bootstrap: tutorial"]
    assert "fits on 13 training texts" in suite.describe(report)
