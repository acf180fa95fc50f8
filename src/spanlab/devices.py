"""The device and precision for neural models, chosen at run time."""

import ctypes
import os
import platform
import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

# On a CPU, torch keeps a kernel for each of the last 1,024 shapes. Batches by token budget rarely
# repeat a shape, so that would only cost gigabytes. Both caches read their size on first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself; emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def fast_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    enabled = wanted and has_bfloat16(device)
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)


def attention_for_any_shape() -> AbstractContextManager[None]:
    """Leave out cuDNN's attention, which recent GPUs prefer but which compiles for each shape."""
    return sdpa_kernel(
        [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    )


@cache
def reuse_freed_memory() -> None:
    """Keep glibc from returning each step's tensors to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)  # see mallopt(3)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the generators that torch and Flair draw from, and give the caller's back after."""
    state = random.getstate()
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            random.seed(seed)
            torch.manual_seed(seed)
            yield
    finally:
        random.setstate(state)
