"""A researcher's own corpus: the report, exported tables, sweeps, folds and an installed wheel."""

import csv
import gzip
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from samples import TINY_TRANSFORMER, write, write_brat

from spanlab import Corpus, Study, score_entities, write_corpus
from spanlab.cli import main
from spanlab.plots.tables import export

QUICK = "-p systems dictionary --out out"


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def mine(tmp_path, demo):
    documents = [replace(document, impact=None) for document in demo.training[:30]]
    details = {document.id: {"patient": n // 3} for n, document in enumerate(documents)}
    write_corpus(
        Corpus("", {"train": documents}, details=details), tmp_path / "mine.jsonl", "jsonl"
    )
    return tmp_path / "mine.jsonl"


def test_a_run_leaves_no_word_of_the_corpus_in_its_folder(mine, tmp_path, backbones, capfd):
    secret = str.maketrans("aeiou", "qxzwk")  # keeps every offset
    corpus = Study(corpus=mine).corpus
    hidden = [replace(d, text=d.text.translate(secret)) for d in corpus.documents]
    write_corpus(hidden, tmp_path / "secret", "brat")
    encoder = {"backbone": str(backbones["wordpiece"]), **TINY_TRANSFORMER, "epochs": 1}
    options = {"settings.transformer": encoder, "tokenizers": [encoder["backbone"]]}
    options |= {"systems": ["dictionary", "transformer"], "ablations": [], "terminology": "none"}
    pairs = [part for name, value in options.items() for part in ("-p", name, str(value))]
    place = ["--corpus", str(tmp_path / "secret"), "--out", str(tmp_path / "out")]
    assert main(["run", *["1", "2", "3", "4", "5", "11", "14"], *place, *pairs]) == 0

    assert "Skipped 11_clinical_impact: secret has no labels of" in capfd.readouterr().err
    words = {word for d in hidden for word in d.text.split() if len(word) > 7 and "q" in word}
    for path in filter(Path.is_file, (tmp_path / "out").rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert not [word for word in words if word.encode() in content], path
    splits = [row["split"] for row in table(tmp_path / "out/secret_split.csv")]
    assert (splits.count("train"), splits.count("test")) == (24, 6)
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Split by document with seed 0" in report and "learning rate 0.01" in report


def test_the_report_leaves_out_a_notebook_that_ran_on_other_data(spanlab, tmp_path, demo):
    write_brat(tmp_path / "mine", demo.training[:10])
    spanlab("run 1 --corpus mine --out out")
    write_brat(tmp_path / "mine", demo.training[10:12])
    spanlab(f"run 3 --corpus mine {QUICK}")
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Left out mine_01_corpora" in report and "answered from memory" not in report


def test_a_run_inside_its_corpus_needs_no_working_kernel(spanlab, mine, tmp_path, monkeypatch):
    broken = '{"argv": ["no-such-python"], "display_name": "Broken", "language": "python"}'
    write(tmp_path / ".jupyter/kernels/python3/kernel.json", broken)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / ".jupyter"))
    spanlab("run 1 --corpus .")
    assert len(Study(corpus=tmp_path).corpus.documents) == 30


def test_folds_give_one_table_with_their_mean(spanlab, mine, tmp_path):
    assert "mean" in spanlab(f"run 3 --corpus {mine} --folds 2 {QUICK}")
    *folds, mean, _ = table(tmp_path / "out/sweep.csv")
    for fold, row in enumerate(folds, 1):
        study = Study(corpus=mine, split={"folds": 2, "fold": fold})
        found = study.tag(["dictionary"])["dictionary"].predictions
        assert float(row["f1"]) == score_entities(study.corpus.evaluation, found).scores().f1
    assert float(mean["f1"]) == pytest.approx(sum(float(row["f1"]) for row in folds) / 2)


def test_a_sweep_gathers_a_named_table_over_its_grid(spanlab, mine, tmp_path):
    sweep = f"notebooks: [1]\ntable: overview\ngrid:\n  corpus: [demo, {mine}]\n"
    write(tmp_path / "two.yaml", "\ufeff" + sweep.replace("\n", "\r\n"))
    spanlab("sweep two.yaml")
    rows = table(tmp_path / "papermill_runs/sweep-two/sweep.csv")
    assert [(row["corpus"], row["documents"]) for row in rows] == [
        *(("demo", "130"), ("demo", "50"), (str(mine), "24"), (str(mine), "6"))
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("grids: {}", "Did you mean 'grid'"),
        ("grid: {threshold: 2}", "grid threshold is wrong"),
        ("notebooks: [3]\ngrid: {systems: [dictionary, dictonary]}", "Did you mean 'dictionary'"),
        ("grid:\n  a: [1\n  b: 2", "line 3: not YAML"),
        (f"grid: {{a: {[0] * 40}, b: {[0] * 40}}}", "1,600 points"),
    ],
)
def test_a_bad_sweep_is_refused_before_its_first_point(spanlab, tmp_path, content, message):
    write(tmp_path / "bad.yaml", content)
    assert message in spanlab("sweep bad.yaml", status=1)
    assert not (tmp_path / "papermill_runs").exists()


def test_an_exported_table_holds_text(tmp_path):
    cells = ["=1+1", "a|b *c* <i>&", r"[50% $x_1$ \y]"]
    export(
        pd.DataFrame({"@F1": [0.5, 1 / 3, None]}, index=cells).rename_axis("label"), tmp_path / "t"
    )
    assert [row["label"] for row in table(tmp_path / "t.csv")] == ["'=1+1", *cells[1:]]
    assert "'@F1" in table(tmp_path / "t.csv")[0]
    page = MarkdownIt("js-default").render((tmp_path / "t.md").read_text())
    assert "<td>a|b *c* &lt;i&gt;&amp;</td>" in page and f"<td>{cells[2]}</td>" in page
    assert (tmp_path / "t.tex").read_text().splitlines()[4:7] == [
        r"=1+1 & 0.500 \\",
        r"a\textbar{}b {*}c{*} \textless{}i\textgreater{}\& & 0.333 \\",
        r"{[}50\% \$x\_1\$ \textbackslash{}y{]} &  \\",
    ]


def test_the_wheel_runs_outside_the_checkout_and_copies_its_notebooks(tmp_path):
    def python(line, folder=tmp_path, **variables):
        options = {"cwd": folder, "env": os.environ | variables, "text": True, "check": True}
        return subprocess.run([sys.executable, *line.split()], stdout=subprocess.PIPE, **options)

    python(f"-m hatchling build -t wheel -d {tmp_path}", Path(__file__).parents[1])
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site := tmp_path / "site")
    write(tmp_path / "where.py", "from spanlab.store import bundled; print(bundled(''))")
    assert str(site) in python("where.py", PYTHONPATH=str(site)).stdout
    edited = write(tmp_path / "my-notebooks/01_corpora.ipynb", "edited")
    python("-m spanlab notebooks", PYTHONPATH=str(site))
    assert edited.read_text() == "edited" and (edited.parent / "lesson/lesson.ipynb").is_file()
    python(f"-m spanlab run my-notebooks/03_token_vs_entity.ipynb {QUICK}", PYTHONPATH=str(site))
    assert "Figures recorded on a real corpus" in (tmp_path / "out/report.html").read_text("utf-8")
