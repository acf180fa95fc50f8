"""Arrays that stay on disk until they are used."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TYPES = {"F32": "<f4", "U8": "u1", "I32": "<i4", "I64": "<i8", "U64": "<u8"}


def mapped(path: Path) -> dict[str, NDArray[Any]]:
    """A safetensors file's tensors, of which safetensors' own loader would make copies."""
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int(content[:8].view("<u8")[0])
    return {
        name: content[start:][slice(*own["data_offsets"])].view(kind).reshape(own["shape"])
        for name, own in json.loads(content[8:start].tobytes()).items()
        if (kind := _TYPES.get(own.get("dtype")))
    }
