"""The benchmark at a tiny size: that the sides do the same work, never how fast."""

import json
import os
import subprocess
import sys

import pytest
from samples import QUICK_LEARNER, TINY_BEST, TINY_TRANSFORMER

from spanlab import SpanlabError
from spanlab.bench import hugging_face, levers, own, suite, tables, task, works
from spanlab.bench.measure import Command, Measurement
from spanlab.cli import main
from spanlab.experiments.profiles import Profile


def f1s(report, work):
    return {row["recipe"]: row["f1"] for row in report["rows"] if row["work"] == work}


def test_fast_is_timed_beside_the_pipeline_over_the_same_encoder(backbones, monkeypatch):
    tiny = TINY_BEST | {"backbone": str(backbones["wordpiece"])}
    for name in ("best", "fast"):
        monkeypatch.setitem(Profile.named("cpu").settings, name, tiny)
    monkeypatch.setattr(suite, "measured", lambda contender: contender())
    scores = f1s(suite.benchmark("fast-tagging", corpus="demo", size="tiny"), "fast-tagging")
    assert min(scores["spanlab"], scores["best"]) > 0.3
    assert scores["careful"] is scores["tutorial"] is None


def test_the_command_scores_alike_on_both_sides_and_measures_each(capfd):
    assert main(["bench", "scoring", "--size", "tiny", "--json"]) == 0
    report = json.loads(capfd.readouterr().out)
    ours, *peers = report["rows"]
    assert [peer["f1"] for peer in peers] == pytest.approx([ours["f1"]] * 2) and 0.8 < ours[
        "f1"
    ] < 1
    assert [peer["ratio"] for peer in peers] == [p["seconds"] / ours["seconds"] for p in peers]
    assert all(row["peak_memory_mb"] > 10 for row in report["rows"])
    assert f"{ours['f1']:.3f}" in suite.format_report(report)


@pytest.mark.filterwarnings("ignore")
def test_every_peer_runs_and_the_same_weights_give_the_same_f1(backbones, monkeypatch, demo):
    for module in (suite, works):  # in this process, to import each library only once
        monkeypatch.setattr(module, "measured", lambda contender: contender())
    size = task.SIZES["tiny"]._replace(training_characters=40_000, tagging_characters=8000)
    monkeypatch.setitem(
        task.SIZES,
        "tiny",
        size._replace(
            embeddings={
                **size.embeddings,
                "fasttext_epochs": 30,
                "dropout": 0,
                "hidden_size": 32,
                "epochs": 4,
                "learning_rate": 0.02,
            }
        ),
    )
    # A tiny random encoder learns nothing at the rates of a pretrained one.
    untrained = own._untrained
    monkeypatch.setattr(
        own,
        "_untrained",
        lambda t, n: untrained(
            t,
            n,
            **TINY_TRANSFORMER | QUICK_LEARNER | {"aggregation": "first"}
            if n == "transformer"
            else {},
        ),
    )
    monkeypatch.setitem(hugging_face._CAREFUL, "learning_rate", 1e-2)
    monkeypatch.setitem(hugging_face._CAREFUL, "num_train_epochs", 10)
    monkeypatch.setattr("spanlab.bench.flair_recipes._EPOCHS", 1)
    names = [name for name in works.WORKS if name not in ("scoring", "rerun", *works.ON_REQUEST)]
    report = suite.benchmark(names, size="tiny", backbone=str(backbones["wordpiece"]))

    assert f1s(report, "fine-tuning")["careful"] > 0.3
    for work, tolerance in (("tagging", 0.02), ("bilstm-tagging", 0.02), ("bootstrap", 0.005)):
        found = f1s(report, work)
        assert found["spanlab"] > 0.3, work
        assert list(found.values()) == pytest.approx([found["spanlab"]] * len(found), abs=tolerance)
    assert all(0.8 < accuracy < 1 for accuracy in f1s(report, "linking").values())
    assert set(f1s(report, "bilstm-training")) == {"spanlab", "careful", "tutorial"}
    assert set(tables.speed_and_f1(report)["system"]) == {"dictionary", "bilstm-crf", "transformer"}


def test_a_command_is_measured_and_its_failure_is_reported(tmp_path):
    assert Command.of("--version")().seconds > 0
    with pytest.raises(SpanlabError, match=r"`spanlab score` failed: .* is not a file"):
        Command.of("score", tmp_path / "a.tsv", tmp_path / "b.tsv")()


def test_each_lever_trains(backbones, monkeypatch):
    monkeypatch.setattr(suite, "measured", lambda contender: contender())
    monkeypatch.setattr(levers, "_EPOCHS", 1)
    report = suite.benchmark("levers", size="tiny", backbone=str(backbones["wordpiece"]))
    assert list(f1s(report, "levers")) == list(levers.CHANGES)


def test_a_training_ratio_is_to_the_peers_f1_and_there_is_none_below_it():
    found = {
        "spanlab": Measurement(30, 0.8, curve=[(10, 0.5), (20, 0.8), (30, 0.8)]),
        "tutorial": Measurement(300, 0.6),
        "careful": Measurement(90, 0.81),
    }
    rows = list(suite.compared("fine-tuning", found))
    assert [(r["ratio"], r["whole_ratio"]) for r in rows] == [(None, None), (15, 10), (None, 3)]
    assert "short of the F1 of the careful recipe" in tables.answer({"rows": rows})[0]


def test_the_gpu_benchmark_needs_no_flair_or_papermill(tmp_path):
    script = (
        "import sys; sys.modules.update(flair=None, papermill=None, gensim=None, loky=None);"
        "from spanlab.bench import suite; suite.measured = lambda contender: contender();"
        "rows = suite.benchmark('gpu', size='tiny')['rows'];"
        "assert [row['ratio'] is None for row in rows] == [True, False, False] * 2"
    )
    variables = os.environ | {"OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path, env=variables)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"works": ["taging"]}, "Did you mean 'tagging'"), ({"size": "ful"}, "Did you mean 'full'")],
)
def test_a_wrong_name_is_refused(options, message):
    with pytest.raises(SpanlabError, match=message):
        suite.benchmark(**options)
