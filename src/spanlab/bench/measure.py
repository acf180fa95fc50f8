"""One contender, timed in a process of its own."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from multiprocessing import get_context
from os import devnull, environ, getpid
from subprocess import DEVNULL, PIPE
from typing import Any

import psutil

from spanlab.documents import Annotations, Document
from spanlab.errors import SpanlabError
from spanlab.scoring.entities import score_entities

_POLL_SECONDS = 0.2


@dataclass
class Measurement:
    seconds: float = 0.0
    f1: float | None = None
    peak_memory_mb: int = 0
    peak_gpu_memory_mb: int | None = None
    curve: list[tuple[float, float]] = field(default_factory=list)
    """For spanlab's fits: the seconds and the F1 after each epoch."""

    def scored(
        self, gold: Sequence[Document], found: Annotations | Sequence[Document]
    ) -> "Measurement":
        self.f1 = score_entities(gold, found).scores().f1
        return self


def _gpu() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None


@contextmanager
def timed() -> Iterator[Measurement]:
    measurement, start = Measurement(), time.perf_counter()
    yield measurement
    if gpu := _gpu():
        gpu.synchronize()
    measurement.seconds = time.perf_counter() - start


def fastest(sizes: Sequence[int], attempt: Callable[[int], object]) -> int:
    """The batch size with which a short trial is quickest."""
    seconds = {}
    for size in sizes:
        with timed() as measurement:
            attempt(size)
        seconds[size] = measurement.seconds
    return min(sizes, key=seconds.__getitem__)


def _quietly(contender: Callable[[], Measurement]) -> Measurement:
    with open(devnull, "w") as nowhere, redirect_stdout(nowhere):  # noqa: PTH123 - peers print
        warnings.simplefilter("ignore")  # theirs, which a user can do nothing about
        measurement = contender()
    if gpu := _gpu():
        measurement.peak_gpu_memory_mb = gpu.max_memory_allocated() >> 20
    return measurement


def _peak_memory(process: psutil.Process, future: Future[Any]) -> int:
    """Sample the resident MB of a process and its children, until the future is done."""
    peak = 0
    while True:
        is_done = wait([future], _POLL_SECONDS).done
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        if is_done:
            return peak >> 20


def measured(contender: Callable[[], Measurement]) -> Measurement:
    """Run it in a new process."""
    if isinstance(contender, Command):
        return contender()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(getpid).result())
        peak = _peak_memory(process, future := pool.submit(_quietly, contender))
        try:
            return replace(future.result(), peak_memory_mb=peak)
        except BrokenProcessPool as error:
            raise SpanlabError(
                "A contender's process died, perhaps out of memory. Choose a smaller backbone."
            ) from error


@dataclass(frozen=True)
class Command:
    """One of spanlab's commands, timed from start to exit."""

    arguments: list[str]
    variables: Mapping[str, str]

    @classmethod
    def of(cls, *arguments: object, **variables: str) -> "Command":
        return cls(list(map(str, arguments)), variables)

    def __call__(self) -> Measurement:
        command = [sys.executable, "-m", "spanlab", *self.arguments]
        with ThreadPoolExecutor(1) as pool, timed() as measurement:
            process = psutil.Popen(
                command, env={**environ, **self.variables}, stdout=DEVNULL, stderr=PIPE
            )
            measurement.peak_memory_mb = _peak_memory(
                process, ended := pool.submit(process.communicate)
            )
        if process.returncode:
            cause = ended.result()[1].decode(errors="replace").strip()[-500:]
            raise SpanlabError(f"`spanlab {self.arguments[0]}` failed: {cause}")
        return measurement
