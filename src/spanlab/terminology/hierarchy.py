"""A terminology's codes, with their parents and the retired codes that they took over."""

from functools import lru_cache
from pathlib import Path

from safetensors.numpy import save_file

from spanlab import store
from spanlab.errors import SpanlabError
from spanlab.tensors import mapped
from spanlab.terminology.strings import Strings, part

FILE = "terminology.safetensors"
_OWN = ("version", "codes", "parents", "retired", "successors")


class Hierarchy:
    """A `row` is a code's place among the sorted codes, and -1 stands for none."""

    def __init__(self, path: Path) -> None:
        self._path, self._arrays = path, mapped(path)
        store.require_version(path, "terminology", int(self._arrays["version"][0]))
        self.codes, self._retired = (Strings(part(self._arrays, n)) for n in ("codes", "retired"))
        self.parents = self._arrays["parents"]
        self.row = lru_cache(maxsize=1 << 16)(self._row)

    def save_without_names(self, folder: Path) -> None:
        own = {name: array for name, array in self._arrays.items() if name.startswith(_OWN)}
        save_file(own, folder / FILE)

    def __len__(self) -> int:
        return len(self.codes)

    def __contains__(self, code: str) -> bool:
        return self.row(code) >= 0

    def _row(self, code: str) -> int:
        if (row := self.codes.find(code)) < 0 and (old := self._retired.find(code)) >= 0:
            return int(self._arrays["successors"][old])
        return row

    def _known(self, code: str) -> int:
        if code not in self:
            raise SpanlabError(f"The terminology has no code {code!r}. Check the code.")
        return self.row(code)

    def current(self, code: str) -> str:
        """The code itself, or the one into which it was merged."""
        return self.codes[self._known(code)]

    def upwards(self, row: int) -> list[int]:
        """The row and those of its ancestors, nearest first."""
        rows = []
        while row >= 0:
            rows.append(row)
            row = int(self.parents[row])
        return rows

    def lineage(self, code: str) -> list[str]:
        """The code and its ancestors, nearest first."""
        return [self.codes[row] for row in self.upwards(self._known(code))]
