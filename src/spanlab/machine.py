"""This machine and this process, known without importing torch where that can be spared."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


def cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def threads() -> int:
    """The threads that one job should use: `OMP_NUM_THREADS`, as for torch, or every core."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() and int(given) else cores()


def has_gpu() -> bool:
    from importlib.metadata import version

    if version("torch").endswith("+cpu"):
        return False
    from spanlab.devices import best_device

    return best_device().type != "cpu"


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set variables for this process and those that it starts."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the cycle collector, which would walk a growing table's tuples again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
