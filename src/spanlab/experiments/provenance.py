"""The code and hardware that a result came from."""

import os
import platform
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from spanlab import store

_LIBRARIES = ("spanlab", "torch", "transformers", "flair", "gensim", "sklearn", "onnxruntime")


def circumstances() -> dict[str, Any]:
    loaded = [name for name in _LIBRARIES if sys.modules.get(name)]
    return {
        "commit": _commit(),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "hardware": _hardware(),
        "versions": {name: str(sys.modules[name].__version__) for name in loaded},
    }


def _commit() -> str | None:
    root = store.bundled("")
    if not (root / ".git").exists() or not shutil.which("git"):
        return None

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True).stdout

    changed = git("status", "--porcelain", "--untracked-files=no", "src")
    return git("rev-parse", "HEAD").strip() + ("-modified" if changed else "")


def _hardware() -> dict[str, Any]:
    described = Path("/proc/cpuinfo")
    name = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    hardware = {"processor": name[1] if name else platform.processor(), "cores": os.cpu_count()}
    if torch := sys.modules.get("torch"):
        from spanlab.devices import best_device, has_bfloat16

        device = best_device()
        hardware["device"] = torch.cuda.get_device_name() if device.type == "cuda" else device.type
        hardware |= {"threads": torch.get_num_threads(), "bfloat16": has_bfloat16(device)}
    return hardware
