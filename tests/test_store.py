"""Atomic files, the cache, format versions and progress."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import case, write

from spanlab import DictionaryTagger, SpanlabError, System, progress, store


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    target = write(tmp_path / "a", "old")
    with pytest.raises(OSError, match="full"), store.atomic(target) as draft:
        draft.write_text("half")
        raise OSError("full")
    assert target.read_text() == "old" and list(tmp_path.iterdir()) == [target]


def test_an_entry_is_built_once_even_when_asked_for_at_once_and_once_more_when_fresh(
    own_cache, monkeypatch
):
    builds = []

    def ask(_=None):
        return store.cached("kind", "key", lambda folder: (builds.append(1), time.sleep(0.05)))

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(ask, range(4)))) == len(builds) == 1
    monkeypatch.setenv(store.FRESH_SINCE, str(time.time()))
    assert ask() == ask() and len(builds) == 2


def test_the_cache_is_private(own_cache):
    assert os.name != "posix" or store.cache_folder().stat().st_mode & 0o077 == 0


@pytest.fixture
def model(tmp_path):
    System(DictionaryTagger()).fit([case("Un [perro](S 1).")]).save(tmp_path / "model")
    return tmp_path / "model"


def test_saving_replaces_a_model_but_never_other_files(model):
    System.load(model).save(model)
    notes = write(model / "notes.txt", "mine")
    for folder in (model, model.parent, notes):
        with pytest.raises(SpanlabError, match="new or empty folder"):
            System.load(model).save(folder)
    assert notes.read_text() == "mine"


def test_a_damaged_or_later_model_is_refused(model):
    (model / "tagger" / "entries.json").unlink()
    with pytest.raises(SpanlabError, match="is damaged"):
        System.load(model)
    manifest = json.loads((model / "spanlab.json").read_text())
    write(model / "spanlab.json", json.dumps(manifest | {"version": 99}))
    with pytest.raises(SpanlabError, match="Upgrade spanlab"):
        System.load(model)


def test_a_log_gets_a_few_plain_lines_with_the_time_left(capsys, monkeypatch):
    clock = [0]
    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
    for _ in progress.progress(range(1000), "Work"):
        clock[0] += 0.1
    lines = capsys.readouterr().err.splitlines()
    assert 2 <= len(lines) <= 4
    assert lines[0].startswith("Work: 30%, 00:30 spent, 01:") and lines[0].endswith("left")
