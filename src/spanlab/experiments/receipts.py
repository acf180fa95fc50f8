"""Knowing that a notebook would only repeat its last execution, so that a run can leave it."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanlab import store
from spanlab.corpora.catalogue import CATALOGUE, data_folder
from spanlab.experiments.experiment import REFERENCE
from spanlab.experiments.outputs import figures_folder
from spanlab.terminology.catalogue import FILES


def surroundings(corpus: str, parameters: Mapping[str, Any]) -> str:
    """A digest of what notebooks read beside the corpus: code, libraries, the record, files."""
    package, record = Path(store.__file__).parent, store.bundled(str(REFERENCE))
    code = [store.file_stamp(p) for p in sorted(package.rglob("*")) if p.suffix in (".py", ".toml")]
    libraries = [p.name for folder in sys.path for p in sorted(Path(folder).glob("*.dist-info"))]
    recorded = [_digest(path) for path in sorted(record.glob("predictions/*/*.json"))]
    paths = [os.path.expanduser(text) for text in _texts(parameters)]  # noqa: PTH111
    if data := data_folder():
        pool = CATALOGUE.items() if corpus in CATALOGUE else ()
        names = ["vocabularies", *FILES, *FILES.values()]
        names += [n for name, public in pool for n in (name, public.archive)]
        paths += [str(data / name) for name in names]
    # Unlike pathlib, os.path has an answer for any text, however little it is like a path.
    files = [store.file_stamp(Path(path)) for path in filter(os.path.exists, paths)]
    return store.fingerprint(code, libraries, recorded, files)


def _texts(value: Any) -> Iterator[str]:
    """Every string in a parameter, since any might be a path. `a, b` may be a list."""
    if isinstance(value, str):
        yield from dict.fromkeys([value, *map(str.strip, value.split(","))])
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


@dataclass(frozen=True)
class Receipt:
    """What an execution was given and what it wrote. It is kept in the cache."""

    target: Path
    key: str

    @property
    def _path(self) -> Path:
        return (
            store.cache_folder()
            / "receipts"
            / f"{store.fingerprint(str(self.target.resolve()))}.json"
        )

    def holds(self) -> bool:
        """Whether the inputs are the same, and the outputs still as they were written."""
        if store.is_fresh_run() or not self._path.is_file():
            return False
        key, written = store.read_json(self._path)
        return key == self.key and all(_digest(Path(p)) == digest for p, digest in written.items())

    @contextmanager
    def issued(self) -> Iterator[Callable[[], list[Path]]]:
        """Around an execution, which can ask what it has written. One that fails gets none."""
        self._path.unlink(missing_ok=True)
        before = self._outputs()

        def written() -> list[Path]:
            return sorted(path for path, _ in self._outputs() - before)

        yield written
        store.write_json(self._path, [self.key, {str(path): _digest(path) for path in written()}])

    def _outputs(self) -> set[tuple[Path, int]]:
        out = self.target.resolve().parent
        paths = [
            self.target.resolve(),
            *figures_folder(out).glob("*"),
            *out.glob("tables/*"),
            *out.glob("predictions/*/*"),
        ]
        return {(path, path.stat().st_mtime_ns) for path in paths if path.is_file()}
