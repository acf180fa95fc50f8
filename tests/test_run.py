"""Every notebook through `spanlab run`, at a tiny size."""

import json
import re

import nbformat
import pytest
from samples import TINY_BEST, TINY_BILSTM, TINY_TRANSFORMER, write, write_brat

from spanlab import Study, store
from spanlab.cli import main
from spanlab.plots.figures import FIGURES

NOTEBOOKS = sorted(store.bundled("notebooks").glob("*.ipynb"))


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_asks_takes_parameters_answers_and_has_no_output(path):
    cells = nbformat.read(path, as_version=4).cells
    assert cells[0].source.splitlines()[0].endswith("?")
    assert sum("parameters" in cell.metadata.get("tags", ()) for cell in cells) == 1
    assert cells[-1].source.startswith("study.answer(")
    assert not any(cell.get("outputs") for cell in cells)


def test_every_notebook_runs_and_leaves_figures_and_one_report(backbones, taxonomy, tmp_path, demo):
    transformer = {"backbone": str(backbones["wordpiece"]), **TINY_TRANSFORMER}
    small = transformer | {"backbone": str(backbones["byte-level"]), "epochs": 1, "overlap": 16}
    quick = transformer | {"epochs": 1}
    settings = {"bilstm-crf": TINY_BILSTM, "transformer": transformer, "small": small}
    settings |= {"controlled": quick | {"training_texts": 30}, "+transformer": quick}
    settings |= dict.fromkeys(("best", "fast"), TINY_BEST | {"backbone": transformer["backbone"]})
    settings = json.dumps(settings | {"adapted": {"adaptation_tokens": 2000}})
    tokenizers = f"[{backbones['wordpiece']}, {backbones['sentencepiece']}]"
    parameters = ["-p", "settings", settings, "-p", "tokenizers", tokenizers]
    parameters += ["-p", "ablations", "[bilstm-crf--no-crf]"]
    parameters += ["-p", "plan", "{trials: 3}", "-p", "timings", "reference"]
    parameters += ["-p", "terminology", str(taxonomy), "-p", "repeats", "2"]
    assert main(["run", *(path.stem for path in NOTEBOOKS), *parameters]) == 0

    out = tmp_path / "papermill_runs" / "demo-demo"
    assert len(list(out.glob("*.ipynb"))) == len(NOTEBOOKS)
    expected = {
        f"demo_{kind}.{suffix}" for kind in FIGURES for suffix in ("png", "svg", "pdf", "csv")
    }
    assert {path.name for path in (out / "figures").iterdir()} == expected
    for path in (out / "figures").glob("*.csv"):  # the recorded timings say what they rest on
        notes = {"speed": "livingner", "always": "No corpus", "method": "simulated"}
        assert notes.get(path.name[5:].split("-")[0], "DEMO") in path.read_text()
    tables = {path.name for path in (out / "tables").iterdir()}
    for name in (*FIGURES, "scores", "paired-tests", "verdicts"):
        assert {f"demo_{name}.{suffix}" for suffix in ("csv", "md", "tex")} <= tables
    assert (out / ".gitignore").read_text().endswith("*\n")

    report = (out / "report.html").read_text("utf-8")
    recorded = len(list(store.bundled("figures").glob("*.png")))
    assert report.count("<img") == len(FIGURES) + recorded
    assert "computed now" in report and "loaded from the cache" in report
    assert "fine-tuned wordpiece0 (mean over a word&#39;s subwords) on 130 training texts" in report
    assert "--profile cpu --corpus livingner" in report
    assert not re.search(r"<script|<link|(src|href)=\"(?!data:|#)|\bnan\b", report)
    assert not any(document.text[:40] in report for document in demo.evaluation)


def test_an_own_corpus_without_codes_skips_normalisation(tmp_path, demo, capfd):
    write_brat(tmp_path / "<b>mine", demo.training[:20], codes=False)
    arguments = ["run", "3", "normalisation", "--corpus", "<b>mine", "--out", "{out}"]
    assert main([*arguments, "-p", "systems", "[dictionary]"]) == 0
    assert "Skipped 05_normalisation" in capfd.readouterr().err
    report = (tmp_path / "{out}" / "report.html").read_text("utf-8")
    assert "&lt;b&gt;mine" in report and "<b>mine" not in report and "DEMO" not in report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-p sistems [dictionary]", "Did you mean 'systems'"),
        ("-p systems [dictionary,transfomer]", "Did you mean 'transformer'"),
        ("-p settings.transformer.epoch 1", "Did you mean 'epochs'"),
        ("-p settings.transformer.backbone nobody/nothing", "Cannot load the model"),
        ("-p threshold two", "threshold cannot be 'two'"),
        ("-p profile cpu", "Set profile with --profile"),
        ("4 -p systems [dictionary] -p tokenizers []", "tokenizers is empty"),
        ("--group patient", "Unknown group column 'patient'"),
        ("--folds 3", "has splits of its own"),
        ("-p split.sed 1", "Did you mean 'seed'"),
        ("3 -p systems dictionary --predictions nowhere.tsv", "Found no predictions"),
        ("tagers", "Did you mean 'taggers'"),
        ("--profile gpus", "Did you mean 'gpu'"),
        ("--corpus livingner", "set SPANLAB_DATA"),
        ("--corpus wrong", "line 1: in a, the span 0 to 5 is 'Un pe', not 'perro'"),
        ("--out papermill_runs/reference", "Choose another --out"),
        (f"--out {store.bundled('')}", "Choose another --out"),
    ],
)
def test_a_mistake_gives_one_clear_error_before_any_work(
    arguments, message, tmp_path, own_cache, capsys
):
    write(tmp_path / "wrong/a.txt", "Un perro")
    write(tmp_path / "wrong/a.ann", "T1\tS 0 5\tperro")
    assert main(["run", *arguments.split()]) == 1
    errors = capsys.readouterr().err
    assert message in errors and errors.count("spanlab: ") == 1
    assert not (own_cache / "models").exists() and not (tmp_path / "papermill_runs").exists()


def test_fresh_computes_each_result_again_but_only_once(tmp_path, own_cache):
    arguments = ["run", "3", "5", "--out", "out", "-p", "systems", "dictionary"]
    Study().tag(["dictionary"])
    assert main([*arguments, "--fresh"]) == 0
    first, second = (path.read_text("utf-8") for path in sorted(tmp_path.glob("out/*.ipynb")))
    assert "computed now" in first and "loaded from the cache" not in first
    assert "loaded from the cache" in second


def test_a_notebook_is_kept_only_while_nothing_has_changed(tmp_path, own_cache, demo, monkeypatch):
    executed = []

    def execute(source, target, parameters):
        executed.append(source.stem)
        write(target, nbformat.writes(nbformat.v4.new_notebook()))
        write(target.parent / "figures" / "one.png", "drawn")

    def runs(*more):
        executed.clear()
        options = ["--corpus", "mine", "--out", "out", "-p", "systems", "dictionary"]
        assert (
            main(
                [
                    "run",
                    "4",
                    *options,
                    "-p",
                    "tokenizers",
                    "[vocabulary.txt]",
                    "-p",
                    "settings.transformer.backbone",
                    "vocabulary.txt",
                    *more,
                ]
            )
            == 0
        )
        return bool(executed)

    monkeypatch.setattr("spanlab.experiments.kernel.execute", execute)
    write_brat(tmp_path / "mine", demo.training[:10])
    write(tmp_path / "vocabulary.txt", "[UNK]\n")
    assert [runs(), runs()] == [True, False]
    for change in (
        lambda: write(tmp_path / "mine" / f"{demo.training[0].id}.ann", ""),
        lambda: write(tmp_path / "mine/unlabelled/more.txt", "Un perro."),
        lambda: write(tmp_path / "vocabulary.txt", "[UNK]\nperro\n"),
        lambda: write(tmp_path / "out/figures/one.png", "edited"),
        (tmp_path / "out/mine_04_fragmentation.ipynb").unlink,
        lambda: monkeypatch.syspath_prepend(
            write(tmp_path / "site/new-1.dist-info/a", "").parents[1]
        ),
    ):
        change()
        assert [runs(), runs()] == [True, False]
    assert runs("--fresh") and runs("-p", "threshold", "3")


def test_a_failed_notebook_is_named_with_its_cell_and_cause(tmp_path, capsys):
    cells = [nbformat.v4.new_code_cell(source) for source in ("x = 0", "1 / x")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "mine.ipynb")
    assert main(["run", "mine.ipynb", "--out", "out"]) == 1
    errors = capsys.readouterr().err
    assert re.search(r"mine.ipynb failed in cell In\[\d\] \(`1 / x`\): ZeroDivisionError", errors)
    assert (tmp_path / "out" / "demo_mine.ipynb").is_file()
