"""Tagging at scale, and work on local processes and on a Dask cluster on loopback."""

import os
import signal
import tracemalloc
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import QUICK_LEARNER, TINY_TRANSFORMER, die_once, write

from spanlab import DictionaryTagger, Document, LookupLinker, SpanlabError, Study, System
from spanlab.corpora import files
from spanlab.systems import tagging
from spanlab.text import passages as cutting
from spanlab.workers import chosen_workers, completed


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two workers, whose cache is not the client's."""
    from distributed import LocalCluster

    variables = {"SPANLAB_CACHE": str(tmp_path_factory.mktemp("far")), "OMP_NUM_THREADS": "1"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": variables}
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        **options,
    ) as own:
        yield own.scheduler_address


@pytest.fixture(params=["processes", "cluster"])
def workers(request):
    return 2 if request.param == "processes" else request.getfixturevalue("cluster")


@pytest.fixture(scope="module")
def model(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers") / "model"
    System(DictionaryTagger(), LookupLinker()).fit(demo.training).save(folder)
    return folder


@pytest.fixture
def cases(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(tagging, "SHARD_CHARACTERS", 2000)
    for document in demo.evaluation:
        write(tmp_path / "cases" / f"{document.id}.txt", document.text)
    return tmp_path / "cases"


def tagged(model, source, out, **options):
    tagging.tag_files(model, source, out, **options)
    return out.read_text("utf-8")


@given(st.text("ab", max_size=90), st.lists(st.integers(0, 90), max_size=5))
def test_passages_keep_each_character_once_with_its_margins_however_the_text_arrives(text, cuts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cutting, "PASSAGE_CHARACTERS", 20)
        patch.setattr(cutting, "MARGIN", 3)
        blocks = [text[a:b] for a, b in pairwise([0, *sorted(cuts), 90])]
        found = list(cutting.passages("d", blocks))
        assert found == list(cutting.passages("d", [text]))
    assert [place for passage in found for place in passage.kept] == list(range(len(text)))
    for _, own, start, kept in found:
        assert own == text[max(0, kept.start - 3) : kept.stop + 3] and len(own) <= 20
        assert start == max(0, kept.start - 3)


def test_a_long_document_gives_what_one_pass_gives(model, demo, tmp_path, monkeypatch):
    text = "\ufeff" + "🤒\r\n".join(document.text for document in demo.evaluation)
    (whole,) = System.load(model).predict([Document("long", text)])
    for module, name, size in (
        (cutting, "PASSAGE_CHARACTERS", 301),
        (cutting, "MARGIN", 100),
        (tagging, "SHARD_CHARACTERS", 1000),
        (files, "_BLOCK_BYTES", 7),
    ):
        monkeypatch.setattr(module, name, size)
    assert System.load(model).predict([Document("long", text)]) == [whole]
    table = tagged(model, write(tmp_path / "long.txt", text), tmp_path / "out.tsv")
    assert [line.split("\t")[1:6] for line in table.splitlines()[1:]] == [
        [f"T{number}", m.label, str(m.start), str(m.end), text[m.start : m.end]]
        for number, m in enumerate(whole.mentions, 1)
    ]
    write(tmp_path / "long.txt", text.encode() + b"\n\xf1")
    with pytest.raises(SpanlabError, match=f"line {text.count(chr(10)) + 2}: not UTF-8"):
        tagged(model, tmp_path / "long.txt", tmp_path / "out.tsv")


def test_memory_does_not_grow_with_a_documents_length(model, demo, tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "PASSAGE_CHARACTERS", 10_000)
    monkeypatch.setattr(tagging, "SHARD_CHARACTERS", 10_000)
    text, peaks = "\n".join(document.text for document in demo.evaluation), []
    for copies in (1, 5, 50):
        path = write(tmp_path / "long.txt", text * copies)
        tracemalloc.start()
        tagging.tag_files(model, path, tmp_path / "out.tsv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_an_interrupted_job_resumes_and_notices_changes(
    model, cases, tmp_path, own_cache, monkeypatch
):
    out, calls, tag = tmp_path / "out" / "mentions.tsv", [], tagging._tag

    def counted(stop_at, *arguments):
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        calls.append(arguments)
        return tag(*arguments)

    def run(stop_at=None, **options):
        calls.clear()
        monkeypatch.setattr(tagging, "_tag", partial(counted, stop_at))
        return tagged(model, cases, out, **options), len(calls)

    def interrupt():
        with pytest.raises(KeyboardInterrupt):
            run(stop_at=3)

    expected, shards = run()
    out.write_text("earlier")
    interrupt()
    assert list(out.parent.iterdir()) == [out] and out.read_text() == "earlier"
    assert run() == (expected, shards - 3)
    assert not list(own_cache.rglob("*.json"))

    interrupt()
    assert run(exact=True) == (expected, shards)
    interrupt()
    first = min(cases.iterdir())
    first.write_text("Un perro".ljust(len(first.read_text("utf-8"))))
    table, count = run()
    assert count == shards - 2 and table.splitlines()[1].endswith("3\t8\tperro\t9615")


def test_workers_tag_as_one_process_does(model, cases, tmp_path, workers):
    alone = tagged(model, cases, tmp_path / "alone.tsv", workers=1)
    assert tagged(model, cases, tmp_path / "shared.tsv", workers=workers) == alone
    assert alone.count("\n") > 200


def test_workers_give_a_study_the_same_results(backbones, workers, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # which decides the rounding
    settings = {
        "transformer": {"backbone": str(backbones["wordpiece"]), **TINY_TRANSFORMER | QUICK_LEARNER}
    }
    systems = ["transformer", "dictionary"]
    monkeypatch.setenv("SPANLAB_CACHE", str(tmp_path / "shared"))
    shared = Study(settings=settings, workers=workers).tag(systems)
    assert list(shared) == systems and {r.origin for r in shared.values()} == {"computed"}
    assert {r.origin for r in Study(settings=settings).tag(systems).values()} == {"cache"}

    monkeypatch.setenv("SPANLAB_CACHE", str(tmp_path / "alone"))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        alone = Study(settings=settings, workers=1).tag(systems)
    finally:
        torch.set_num_threads(threads)
    for system in systems:
        assert shared[system].predictions == alone[system].predictions != {}


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="no SIGKILL")
def test_a_killed_worker_loses_only_its_unfinished_piece(workers, tmp_path):
    done = dict(completed(partial(die_once, tmp_path), range(8), workers))
    assert done == {number: number**2 for number in range(8)}
    starts = {number: len(list(tmp_path.glob(f"{number}-*"))) for number in range(8)}
    assert starts == {number: 1 + (number == 5) for number in range(8)}


def test_a_piece_that_kills_every_worker_is_an_error_and_no_process_is_left():
    before = {process.pid for process in psutil.Process().children()}
    with pytest.raises(SpanlabError, match="Workers keep dying"):
        list(completed(os._exit, [1], 2))
    with pytest.raises(FileNotFoundError):
        list(completed(Path.read_text, [Path("missing")] * 3, 2))
    left = [p for p in psutil.Process().children() if p.pid not in before]
    assert not [p for p in left if "resource_tracker" not in " ".join(p.cmdline())]


@pytest.mark.parametrize("value", [0, "-1", "two", "1.5", 100_000, "host:port"])
def test_a_bad_count_of_workers_is_refused(value):
    with pytest.raises(SpanlabError, match="workers cannot be"):
        chosen_workers(value)
