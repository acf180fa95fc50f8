"""Nothing lost or leaked: kills, full disks, two writers, other people's models and archives."""

import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
from samples import case, write

from spanlab import DictionaryTagger, Document, SpanlabError, Study, System, store
from spanlab.corpora.downloads import unpack

STORED = Path(__file__).with_name("stored")
ROOT = Path(__file__).parents[1]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def python(script, *arguments):
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


def trained(word):
    return System(DictionaryTagger()).fit([case(f"[{word}](S 1)")])


@posix
@pytest.mark.parametrize(("renames", "survivor"), [(0, "viejo"), (1, "viejo"), (2, "nuevo")])
def test_a_kill_at_any_step_of_replacing_a_model_leaves_a_whole_one(tmp_path, renames, survivor):
    trained("viejo").save(tmp_path / "model")
    trained("nuevo").save(tmp_path / "new")
    script = f"""
import os, shutil, sys
from pathlib import Path
from spanlab import store
left = [{renames}]
def watch(event, _):
    if event == "os.rename":
        left[0] -= 1
        left[0] < 0 and os.kill(os.getpid(), 9)
with store.atomic(Path(sys.argv[1], "model")) as draft:
    shutil.copytree(Path(sys.argv[1], "new"), draft)
    sys.addaudithook(watch)
"""
    assert python(script, tmp_path).returncode == -9
    assert list(System.load(tmp_path / "model").tagger.entries) == [survivor]
    trained("otro").save(tmp_path / "model")
    assert list(System.load(tmp_path / "model").tagger.entries) == ["otro"]


@posix
def test_a_full_disk_gives_an_error_and_leaves_the_old_model(tmp_path):
    trained("viejo").save(tmp_path / "model")
    script = """
import resource, sys
from spanlab import System
system = System.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
system.save(sys.argv[2])
"""
    failure = python(script, STORED / "v2/transformer", tmp_path / "model").stderr
    assert failure.splitlines()[-1].startswith("OSError: Cannot write the model")
    assert list(System.load(tmp_path / "model").tagger.entries) == ["viejo"]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_full_disk_leaves_no_half_result(own_cache, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", full)
        Study().tag(["dictionary"])
    result = Study().tag(["dictionary"])["dictionary"]
    assert result.origin == "computed" and len(result.predictions) > 40


def test_a_save_that_begins_while_another_swaps_the_folder_is_not_refused(tmp_path, monkeypatch):
    folder, system = tmp_path / "model", trained("palabra")
    glob, others = Path.glob, []

    def glob_after_another_save(path, pattern):
        if path == folder and not others:
            others.append(None)  # the other save lists the folder too
            others[0] = pool.submit(system.save, folder)
            wait(others, timeout=0.5)  # it ends at once, unless it has to wait its turn
        return glob(path, pattern)

    monkeypatch.setattr(Path, "glob", glob_after_another_save)
    with ThreadPoolExecutor(1) as pool:
        system.save(folder)
    others[0].result()
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_writers_at_once_leave_one_whole_model_and_runs_take_turns(tmp_path):
    systems = [trained(f"palabra{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda system: system.save(tmp_path / "model"), systems * 3))
    assert len(System.load(tmp_path / "model").tagger.entries) == 1

    waits, order = threading.Event(), []

    def second():
        with store.alone_in(tmp_path, waits.set):
            order.append("second")

    with store.alone_in(tmp_path, pytest.fail):
        (thread := threading.Thread(target=second)).start()
        assert waits.wait(60)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


class Marker:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["transformer", "bilstm-crf", "sgd-svm", "classifiers"])
def test_loading_a_model_runs_no_code_from_it(tmp_path, name):
    model, mark = shutil.copytree(STORED / "v2" / name, tmp_path / "model"), tmp_path / "ran"
    for path in list(model.rglob("*config.json")):
        classes = ("Config", "ModelForTokenClassification", "ModelForSequenceClassification")
        code = {f"Auto{own}": "own.Own" for own in classes} | {"AutoTokenizer": ["own.Own"] * 2}
        write(path, json.dumps(json.loads(path.read_text()) | {"auto_map": code}))
        write(path.with_name("own.py"), f"open({str(mark)!r}, 'w')")
        write(path.with_name("pytorch_model.bin"), pickle.dumps(Marker(mark)))
    assert System.load(model).predict([Document("a", "tiene perro")])[0].mentions
    for path in list(model.rglob("*.npz")):
        np.savez(path, **dict.fromkeys(np.load(path), np.array([Marker(mark)])))
    for path in list(model.rglob("*.safetensors")):
        path.unlink()
    with pytest.raises(SpanlabError):
        System.load(model)
    assert not mark.exists()


@pytest.mark.parametrize("model", sorted(STORED.glob("v*/*/spanlab.json"))[-6:], ids=str)
def test_a_model_opens_with_another_systems_line_ends(tmp_path, model):
    moved = shutil.copytree(model.parent, tmp_path / "Mi modelo")
    for path in (*moved.rglob("*.json"), *moved.rglob("*.txt")):
        write(path, path.read_bytes().replace(b"\n", b"\r\n"))
    write(moved / "tagger/.DS_Store", b"\0")
    text = [Document("a", "tiene perro y madre con tos.")]
    assert System.load(moved).predict(text) == System.load(model.parent).predict(text)


def test_an_archive_cannot_write_outside_its_folder(tmp_path, own_cache):
    names = ["../../../out.txt", str(tmp_path / "out.txt")]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), "x")
    folder = unpack(tmp_path / "a.zip")
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo(names[0]), io.BytesIO())
    with pytest.raises(SpanlabError, match="outside the destination"):
        unpack(tmp_path / "a.tgz")
    assert [path.is_relative_to(folder) for path in tmp_path.rglob("out.txt")] == [True, True]


@pytest.mark.parametrize("place", ["", "figures", "papermill_runs/reference/predictions"])
def test_a_study_of_ones_own_cannot_write_into_the_record(place):
    with pytest.raises(SpanlabError, match="would change the record"):
        Study(out=store.bundled(place))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a Git checkout")
def test_git_ignores_what_the_readmes_commands_write():
    paths = ["mentions.tsv", "models/mine/a", "papermill_runs/cpu-mine/report.html"]
    paths += ["my-notebooks/01_corpora.ipynb", "my-corpus/a.txt"]
    done = subprocess.run(["git", "check-ignore", *paths], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == paths
