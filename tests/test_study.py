"""Profiles, and when a result is computed, cached or taken from the record."""

import shutil

import pytest
from samples import TINY_TRANSFORMER, write, write_brat

from spanlab import DictionaryTagger, SpanlabError, Study, score_entities, store
from spanlab.experiments import experiment
from spanlab.experiments.papers import PAPERS
from spanlab.experiments.profiles import PROFILES, Profile


def origin(corpus=None, system="dictionary", **options):
    return Study("demo", corpus, **options).tag([system])[system].origin


def test_a_result_is_computed_once_and_again_whenever_anything_changes(
    own_cache, tmp_path, demo, monkeypatch
):
    folder = tmp_path / "mine"
    write_brat(folder / "train", demo.training[:9])
    write_brat(folder / "test", demo.evaluation[:3])
    assert [origin(folder), origin(folder)] == ["computed", "cache"]
    assert origin(folder, settings={"dictionary": {"min_reliability": 0.4}}) == "computed"
    for split, document in (("train", demo.training[0]), ("test", demo.evaluation[0])):
        write(folder / split / f"{document.id}.ann", "")
        assert origin(folder) == "computed"
    monkeypatch.setattr(DictionaryTagger, "revision", 99)
    assert origin(folder) == "computed"


def test_a_changed_backbone_folder_is_another_component(backbones, tmp_path):
    folder = shutil.copytree(backbones["wordpiece"], tmp_path / "backbone")
    tagger = Profile.named("demo", {"transformer": {"backbone": str(folder)}}).tagger("transformer")
    before = tagger.identity()
    shutil.copyfile(backbones["byte-level"] / "model.safetensors", folder / "model.safetensors")
    assert tagger.identity() != before


def test_a_stopped_run_resumes_at_the_first_unfinished_experiment(
    own_cache, backbones, monkeypatch
):
    settings = {"transformer": {"backbone": str(backbones["wordpiece"]), **TINY_TRANSFORMER}}

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("spanlab.taggers.neural.NeuralTagger._f1", interrupt)
        Study(settings=settings).tag(["dictionary", "transformer"])
    results = Study(settings=settings).tag(["dictionary", "transformer"])
    assert [result.origin for result in results.values()] == ["cache", "computed"]
    assert len(results["transformer"].info["tuning_documents"]) == 13


def test_the_demo_corpus_is_marked_under_any_profile_and_spelling():
    assert Study("cpu", "DEMO").scope.startswith("DEMO (model-written")


def test_an_unreachable_model_stops_the_others_from_training(own_cache):
    with pytest.raises(SpanlabError, match="Cannot load the model"):
        Study(settings={"transformer": {"backbone": "nobody/nothing"}}).tag()
    assert not (own_cache / "models").exists()


def test_the_record_answers_only_for_the_same_settings_unless_asked_by_name(
    own_cache, tmp_path, monkeypatch
):
    Study(out=tmp_path / "record").tag(["dictionary"])
    shutil.rmtree(own_cache)
    monkeypatch.setattr(experiment, "REFERENCE", tmp_path / "record")
    assert origin() == origin(results="reference") == "reference"
    assert origin(settings={"dictionary": {"use_lexicon": False}}) == "computed"
    with pytest.raises(SpanlabError, match="Unknown reference result 'transformer'"):
        origin(system="transformer", results="reference")
    monkeypatch.setenv(store.FRESH_SINCE, "0")
    assert origin() == "computed"


@pytest.mark.parametrize("name", PROFILES)
def test_every_system_of_every_profile_has_valid_settings(name):
    profile = Profile.named(name)
    settings = [repr(profile.tagger(system)) for system in profile.systems + profile.ablations]
    assert len(set(settings)) == len(settings)


def test_settings_layer_from_tagger_to_variant_to_seed():
    overrides = {
        "transformer": {"epochs": 7, "backbone": "a"},
        "transformer--mine": {"backbone": "b"},
    }
    profile = Profile.named("cpu", overrides)
    mine, xlmr = profile.tagger("transformer--mine--seed3"), profile.tagger("transformer--xlm-r")
    assert (mine.epochs, mine.backbone, mine.seed) == (7, "b", 3)
    assert (xlmr.epochs, xlmr.backbone) == (7, "FacebookAI/xlm-roberta-base")
    assert profile.systems[-1] == "transformer--mine"
    mine = {"transformer--small": {"epochs": 2}, "bilstm-crf--a--b": {"crf": False}}
    own = Profile.named("cpu", mine)  # names that the recipes' parts must leave alone
    assert own.tagger("transformer--small") == own.tagger("transformer").untrained(epochs=2)
    assert not own.tagger("bilstm-crf--a--b--seed1").crf
    parts = Profile.named("cpu", {"small": {"epochs": 9}}).tagger("partner--small--bio--seed1")
    assert (parts.backbone, parts.epochs, parts.scheme, parts.seed) == ("small", 9, "BIO", 1)
    with pytest.raises(SpanlabError, match="Did you mean 'partner--bioes'"):
        own.tagger("partner--bioess")
    with pytest.raises(SpanlabError, match="Did you mean 'transformer'"):
        Profile.named("cpu", {"tranformer": {"epochs": 1}})


@pytest.mark.parametrize(
    ("corpus", "system", "floor"),
    [
        ("livingner", "dictionary", 0.88),
        ("livingner", "bilstm-crf", 0.86),
        ("livingner", "transformer", 0.90),
        ("livingner", "partner", 0.865),
        ("livingner", "vaca-serrano", 0.91),
        ("socialdisner", "ku-ed", 0.829),
        ("meddocan", "bilstm-crf", 0.95),
        ("livingner", "best", 0.93),
        ("socialdisner", "best", 0.88),
        ("meddocan", "best", 0.965),
        ("cantemist", "best", 0.83),
    ],
)
def test_the_recorded_predictions_reach_their_floors(public_data, corpus, system, floor):
    study = Study("cpu", corpus, results="reference")
    result = study.tag([system])[system]
    assert score_entities(study.corpus.evaluation, result.predictions).scores().f1 >= floor
    assert not result.learned_from & {document.id for document in study.corpus.evaluation}


def test_the_record_serves_the_cpu_profile_and_a_fresh_dictionary_repeats_it(
    public_data, own_cache, monkeypatch
):
    recorded = Study("cpu").tag()
    assert {result.origin for result in recorded.values()} == {"reference"}
    monkeypatch.setenv(store.FRESH_SINCE, "0")
    fresh = Study("cpu").tag(["dictionary"])["dictionary"]
    assert (fresh.origin, fresh.predictions) == ("computed", recorded["dictionary"].predictions)


def test_the_record_was_made_with_todays_settings():
    profile, record = Profile.named("cpu"), store.bundled(str(experiment.REFERENCE))
    paths = [path for path in record.glob("predictions/*/*.json") if "+" not in path.name]
    assert {*profile.systems, *profile.ablations} <= {path.stem for path in paths}
    for path in paths:
        assert store.read_json(path)["settings"] == profile.tagger(path.stem).settings, path


@pytest.mark.parametrize("name", PAPERS)
def test_the_record_serves_each_paper_without_training(name, public_data):
    assert set(PAPERS[name]("cpu").train()["result"]) == {"loaded from the reference record"}
