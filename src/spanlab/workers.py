"""Independent pieces of work: in this process, in local ones, or on a Dask cluster."""

import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from spanlab import __version__, store
from spanlab.errors import SpanlabError, first_line
from spanlab.machine import environment, has_gpu, threads
from spanlab.progress import SHARED, say

WORKERS = "SPANLAB_WORKERS"
Workers = int | str | None
"""A number of local processes, a Dask scheduler's address, or None to choose."""

_ADDRESS = re.compile(r"(\w+://)?[^\s/]+:\d{1,5}")
_CLUSTER_BACKLOG = 256
_MAX_PROCESSES = 256
# Seeds and the environment belong to the process, so a Dask worker's threads must take turns.
_ONE_AT_A_TIME = threading.Lock()


def chosen_workers(workers: Workers) -> Workers:
    """What the user asked for, here or in the environment."""
    given = str(os.environ.get(WORKERS, "") if workers is None else workers).strip()
    if given.isdecimal() and 0 < int(given) <= _MAX_PROCESSES:
        return int(given)
    if given and not _ADDRESS.fullmatch(given):
        raise SpanlabError(
            f"workers cannot be {given!r}. Give a number of processes from 1 to {_MAX_PROCESSES}, "
            "or a Dask scheduler's address such as tcp://host:8786."
        )
    return given or None


def local_processes(threads_each: int, bytes_each: int, most: int = _MAX_PROCESSES) -> int:
    """As many as the cores and the free memory allow. A GPU is best left to one."""
    import psutil

    count = min(most, threads() // threads_each, psutil.virtual_memory().available // bytes_each)
    return int(count) if count > 1 and not has_gpu() else 1


def completed[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item], workers: int | str
) -> Iterator[tuple[Item, Outcome]]:
    """Yield each item with its result as it finishes. Items are drawn only as workers come free.

    The piece of a worker that dies is run again, and no other is lost.
    """
    if workers == 1:
        yield from ((item, work(item)) for item in items)
        return
    fresh = {name: os.environ[name] for name in [store.FRESH_SINCE] if name in os.environ}
    running: dict[Future[Outcome], tuple[Executor, Item, bool]] = {}
    with ExitStack() as stack:
        if isinstance(workers, str):
            limit, cluster = _CLUSTER_BACKLOG, stack.enter_context(_cluster(workers))
        else:
            limit, cluster = workers, None
        idle: list[Executor] = []

        def submit(item: Item, is_retry: bool = False) -> None:
            executor = cluster or (idle.pop() if idle else stack.enter_context(_process(limit)))
            future = executor.submit(_run, work, item, fresh, __version__)
            running[future] = executor, item, is_retry

        def collect() -> Iterator[tuple[Item, Outcome]]:
            done = wait(running, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=lambda f: f.cancelled() or f.exception() is not None):
                executor, item, is_retry = running.pop(future)
                try:
                    result = future.result()
                except BrokenExecutor as error:
                    if is_retry:
                        raise _died(error) from error
                    say("A worker died. Its piece starts again.")
                    submit(item, is_retry=True)
                else:
                    idle.extend([] if cluster else [executor])
                    yield item, result

        for item in items:
            while len(running) >= limit:
                yield from collect()
            submit(item)
        while running:
            yield from collect()


def _run(work: Callable[[Any], Any], item: Any, variables: dict[str, str], version: str) -> Any:
    if version != __version__:
        raise SpanlabError(f"A worker has spanlab {__version__}, not {version}. Install the same.")
    with _ONE_AT_A_TIME, environment(variables):
        return work(item)


def _died(error: BaseException) -> SpanlabError:
    return SpanlabError(
        f"Workers keep dying on one piece of work ({type(error).__name__}), perhaps out of memory. "
        "Run again with fewer workers; what had finished is kept."
    )


@contextmanager
def _process(of: int) -> Iterator[Executor]:
    """A pool of one, since a larger pool would end all its workers when one dies."""
    from loky import ProcessPoolExecutor

    share = str(max(1, threads() // of))
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
    variables = dict.fromkeys(names, share) | {SHARED: "1"}
    variables["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(4 * 2**30)  # by default, a model counts as a leak
    executor = ProcessPoolExecutor(1, initializer=_follow_parent, env=variables)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    import psutil

    def follow(parent: psutil.Process) -> None:
        with suppress(psutil.Error):
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, args=[psutil.Process().parent()], daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    """Dask itself gives a dead worker's piece to another."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise SpanlabError("A scheduler's address needs Dask: pip install '.[dask]'.") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SpanlabError(
            f"Cannot reach a Dask scheduler at {address} ({first_line(error)}). Check the address."
        ) from error
    with closing(client):
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise _died(error) from error
