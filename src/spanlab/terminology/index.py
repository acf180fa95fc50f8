"""A terminology on disk: indexed once, and then opened without being read."""

import hashlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from spanlab import store
from spanlab.documents import Codes, without_mark
from spanlab.errors import SpanlabError
from spanlab.machine import without_collection
from spanlab.progress import say
from spanlab.terminology import sources
from spanlab.terminology.catalogue import locate
from spanlab.terminology.hierarchy import FILE, Hierarchy
from spanlab.terminology.names import NameIndex
from spanlab.terminology.strings import Array, Arrays, Strings, nested, part
from spanlab.text.words import fold

_MAX_DEPTH = 200


class Terminology(Hierarchy):
    """Codes with their names and, if the source has them, their hierarchy."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.index = NameIndex(part(self._arrays, "index"))
        self.descendants = self._arrays["descendants"]
        self.name_counts = self._arrays["name_counts"]
        self.digest = self._arrays["digest"].tobytes().hex()
        """Of the content, whatever files it came from."""

    @classmethod
    def open(cls, source: str | Path) -> "Terminology":
        """By name, as `ncbi-taxonomy`, or by the path of a dump or a table."""
        files = sources.files_of(locate(source))
        stamps = {
            kind: (str(path.resolve()), store.file_stamp(path)) for kind, path in files.items()
        }

        def build(folder: Path) -> None:
            say(f"Indexing {source}. This is done once.")
            with without_collection():
                save_file(_packed(sources.read(files), str(source)), folder / FILE)

        key = store.fingerprint(store.FORMAT_VERSIONS["terminology"], stamps)
        return cls(store.cached("terminologies", key, build, refresh=False) / FILE)

    def save(self, folder: Path) -> None:
        store.share(self._path, folder / FILE)

    def name(self, code: str) -> str:
        return self.index.names[self._arrays["preferred"][self._known(code)]]

    def describe(self, codes: Codes) -> str:
        """The names of a mention's codes, or nothing unless the terminology has them all."""
        named = without_mark(codes)
        return " | ".join(map(self.name, named)) if all(code in self for code in named) else ""

    def lookup(self, text: str) -> list[str]:
        """The codes with that name, in any case or accents. Those that prefer it are first."""
        index, form = self.index, fold(text)
        names = [n for n in index.same_words(text).tolist() if fold(index.names[n]) == form]
        names.sort(key=lambda name: self._arrays["preferred"][index.values[name]] != name)
        return list(dict.fromkeys(self.codes[index.values[name]] for name in names))


def _packed(content: sources.Content, source: str) -> Arrays:
    rows = {code: row for row, code in enumerate(sorted(set(content.codes)))}
    owners = np.array([rows[code] for code in content.codes], np.int32)
    first = np.unique(owners, return_index=True)[1]
    first[owners[content.preferred]] = content.preferred
    parents = np.array([rows.get(content.parents.get(code, ""), -1) for code in rows], np.int32)
    parents[parents == np.arange(len(rows))] = -1  # NCBI's root is its own parent
    retired = sorted(old for old, new in content.retired.items() if new in rows)
    arrays = nested(codes=Strings.pack(list(rows)), retired=Strings.pack(retired)) | {
        "successors": np.array([rows[content.retired[old]] for old in retired], np.int32),
        "version": np.array([store.FORMAT_VERSIONS["terminology"]], np.int32),
        "parents": parents,
        "name_counts": np.bincount(owners).astype(np.int32),
    }
    names = content.names
    del content, rows  # over a gigabyte for NCBI's
    arrays["descendants"] = _descendants(parents, Strings(part(arrays, "codes")), source)
    index = NameIndex.pack(names, np.arange(len(names)))
    arrays["preferred"] = np.argsort(index["values"])[first].astype(np.int32)
    arrays |= nested(index=index | {"values": owners[index["values"]]})
    digest = hashlib.sha256()
    for name in sorted(arrays):
        if arrays[name].dtype.kind != "f":  # whose last bits differ between machines
            digest.update(arrays[name].data)
    return arrays | {"digest": np.frombuffer(digest.digest()[:10], np.uint8)}


def _descendants(parents: Array, codes: Strings, source: str) -> Array:
    total = np.zeros(len(parents), np.int32)
    moving: Array = np.arange(len(parents))
    counts: Array = np.ones(len(parents))
    for _ in range(_MAX_DEPTH):
        has_parent = parents[moving] >= 0
        if not has_parent.any():
            return total
        arrived = np.bincount(parents[moving[has_parent]], counts[has_parent], len(parents))
        moving = np.flatnonzero(arrived)
        counts = arrived[moving]
        total[moving] += counts.astype(np.int32)
    raise SpanlabError(
        f"In {source}, the code {codes[moving[0]]} is its own ancestor, or over {_MAX_DEPTH} "
        "levels deep. Correct its parent."
    )
