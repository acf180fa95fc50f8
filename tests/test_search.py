"""Searches: resuming, pruning, grids and bad spaces."""

import pytest
from samples import TINY_TRANSFORMER, lessons, write_brat

from spanlab import SpanlabError, Study
from spanlab.errors import Diverged
from spanlab.experiments.search import importances
from spanlab.taggers.transformer import TransformerTagger

SPACE = {"learning_rate": {"low": 1e-5, "high": 1e-1, "log": True}, "seed": [0, 1]}


@pytest.fixture
def fits(monkeypatch):
    """Stands in for training: the score rises by the epoch, and with the learning rate."""
    started = []

    def fit(tagger, documents, lexicon, unlabelled):
        started.append(tagger.learning_rate)
        if tagger.learning_rate > 1:
            raise Diverged
        for epoch in range(tagger.epochs):
            tagger.watch(tagger.learning_rate + epoch / 10)

    monkeypatch.setattr(TransformerTagger, "fit", fit)
    monkeypatch.setattr(TransformerTagger, "check", lambda tagger: None)
    return started


def trials(space=SPACE, **options):
    found = Study(workers=1).search("transformer", space, startup=3, **options)["trials"]
    return [{**trial, "seconds": 0} for trial in found]


def test_a_resumed_search_repeats_nothing_and_asks_what_an_unbroken_one_would(
    fits, own_cache, monkeypatch, tmp_path
):
    first, resumed = trials(trials=4), trials(trials=8)
    assert len(fits) == 8 and resumed[:4] == first == trials(trials=4)
    monkeypatch.setenv("SPANLAB_CACHE", str(tmp_path / "another"))
    assert trials(trials=8) == resumed


def test_pruning_stops_only_trials_below_the_median_and_after_the_start_up(fits, own_cache):
    assert {trial["state"] for trial in trials(trials=12)} == {"complete"}
    found = trials(trials=12, prune=True)
    pruned = [trial for trial in found if trial["state"] == "pruned"]
    assert pruned and all(trial["number"] >= 3 and len(trial["scores"]) == 2 for trial in pruned)
    assert max(fits[12:]) not in [trial["settings"]["learning_rate"] for trial in pruned]


def test_the_setting_that_decides_the_score_is_the_important_one(fits, own_cache):
    shares = importances(Study(workers=1).search("transformer", SPACE, trials=30, startup=30))
    assert shares["learning_rate"] > 0.7 and sum(shares.values()) == pytest.approx(1)


def test_a_grid_tries_every_point_and_survives_one_that_diverges(fits, own_cache):
    found = trials({"epochs": [1, 2], "learning_rate": [0.5, 2.0]})
    assert [(trial["state"], trial["value"]) for trial in found] == [
        ("complete", 0.5),
        ("diverged", 0),
        ("complete", 0.6),
        ("diverged", 0),
    ]


def test_a_search_scores_the_tuning_slice_and_never_the_evaluation(backbones, tmp_path, own_cache):
    write_brat(tmp_path / "mine/train", lessons(60))
    settings = {"transformer": {"backbone": str(backbones["wordpiece"]), **TINY_TRANSFORMER}}
    values = []
    for test in (lessons(70)[60:], lessons(80)[70:]):
        write_brat(tmp_path / "mine/test", test)
        study = Study("demo", tmp_path / "mine", settings=settings, workers=1)
        values.append(study.search("transformer", {"learning_rate": [1e-7, 1e-2]})["trials"])
    assert values[0] == values[1] and values[0][0]["value"] < 0.5 < values[0][1]["value"]


@pytest.mark.parametrize(
    ("system", "space", "message"),
    [
        ("transformer", {"epoch": [1]}, "Did you mean 'epochs'"),
        ("transformer", {"epochs": [0]}, "epochs cannot be 0"),
        ("transformer", {"epochs": 3}, "Give a list of choices"),
        ("transformer", {"warmup": {"low": 0.1, "high": 0.2}}, "A grid cannot cover"),
        ("vaca-serrano", {"epochs": [1]}, "a system with one network"),
    ],
)
def test_a_bad_search_is_refused(system, space, message):
    with pytest.raises(SpanlabError, match=message):
        Study().search(system, space)
