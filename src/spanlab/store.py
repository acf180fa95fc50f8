"""Atomic, versioned files and the keyed cache."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from spanlab.errors import SpanlabError

FORMAT_VERSIONS = {
    "component": 3,
    "system": 1,
    "result": 1,
    "benchmark": 1,
    "search": 1,
    "terminology": 1,
}
"""The version that this release writes of each format that users keep."""

FRESH_SINCE = "SPANLAB_FRESH_SINCE"
"""Holds the start of a `--fresh` run, so that its notebooks redo each older result only once."""


def bundled(relative: str) -> Path:
    """A file that ships with spanlab: inside the wheel, or at its place in the checkout."""
    package = Path(__file__).parent
    root = package / "bundled" if (package / "bundled").is_dir() else package.parents[1]
    return root / relative


def cache_folder() -> Path:
    folder = Path(os.environ.get("SPANLAB_CACHE") or user_cache_path("spanlab")).expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # models can hold clinical words
    return folder


def require_writable(target: Path) -> None:
    """Fail before the work, rather than after it."""
    parent = next(path for path in target.resolve().parents if path.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise SpanlabError(f"Cannot write {target} inside {parent}. Choose another folder.")


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path; the file or folder made there replaces `target` only on success."""
    if target.is_char_device() or target.is_fifo():  # such as /dev/stdout
        yield target
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if not draft.is_dir():
            draft.replace(target)
            return
        with swapping():  # a folder cannot be renamed over another, so the old one steps aside
            aside = _aside(target)
            if target.is_dir():
                if aside.exists():
                    aside.rename(f"{draft}.older")
                target.rename(aside)
            try:
                draft.replace(target)
            finally:
                if aside.exists():
                    aside.rename(f"{draft}.old" if target.exists() else target)


def swapping() -> FileLock:
    """While this is held, `atomic` replaces no folder."""
    return FileLock(cache_folder() / "folders.lock")


def _aside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.replaced")


def _put_back(folder: Path) -> None:
    """A process that was killed while it replaced a folder has left the old one aside."""
    if not folder.exists() and _aside(folder := folder.resolve()).is_dir():
        with swapping():
            if not folder.exists():
                _aside(folder).rename(folder)


@contextmanager
def alone_in(folder: Path, waiting: Callable[[], object]) -> Iterator[None]:
    """One process at a time writes to the folder. Any other calls `waiting`, and waits."""
    lock = FileLock(cache_folder() / "locks" / f"{fingerprint(str(folder.resolve()))}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        waiting()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def share(source: Path | str, target: Path | str) -> None:
    """Copy a file that is never changed. On the same disk, the two are one."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, ensure_ascii=False, indent=indent) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise SpanlabError(f"{path} is damaged ({error}). Copy or make it again.") from error


def manifest(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"format": f"spanlab-{kind}", "version": FORMAT_VERSIONS[kind], **content}


def write_manifest(path: Path, kind: str, content: dict[str, Any]) -> None:
    write_json(path, manifest(kind, content))


def read_manifest(path: Path, kind: str) -> dict[str, Any]:
    """Read a manifest, refusing one of another kind or from a later release."""
    _put_back(path.parent)
    content = read_json(path) if path.is_file() else None
    if not isinstance(content, dict) or content.get("format") != f"spanlab-{kind}":
        raise SpanlabError(
            f"{path.parent} holds no spanlab {kind}: {path.name} is missing or of another kind. "
            "Give what spanlab wrote."
        )
    require_version(path, kind, content["version"])
    return content


def require_version(path: Path, kind: str, version: int) -> None:
    if version > FORMAT_VERSIONS[kind]:
        raise SpanlabError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSIONS[kind]}. Upgrade spanlab."
        )


def fingerprint(*parts: Any) -> str:
    """A digest of settings and data. Dataclasses count by their fields."""
    encoded = (
        _texts_as_json(tuple(part)) if _is_many_texts(part) else _as_json(part) for part in parts
    )
    return hashlib.sha256(b"[%b]" % b", ".join(encoded)).hexdigest()[:20]


def _as_json(content: Any) -> bytes:
    return json.dumps(content, sort_keys=True, default=vars).encode()


def _is_many_texts(part: Any) -> bool:
    return isinstance(part, list) and len(part) > 1000 and all(type(own) is str for own in part)


_texts_as_json = lru_cache(maxsize=1)(_as_json)  # one unlabelled pool is part of dozens of keys


def file_stamp(path: Path) -> list[tuple[str, int, int]]:
    """The names, sizes and times under a path: enough to see that a large file has changed."""
    files = sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]
    return [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files]


def stamp_if_path(name: str) -> list[tuple[str, int, int]] | None:
    """The `file_stamp` of a model that is given by its path, and None for one given by name."""
    return file_stamp(Path(name)) if Path(name).exists() else None


def fresh_from_now() -> dict[str, str]:
    """The environment of a `--fresh` run that starts now."""
    return {FRESH_SINCE: str(time.time())}


def is_fresh_run() -> bool:
    return FRESH_SINCE in os.environ


def is_cached(path: Path, *, refresh: bool = True) -> bool:
    """Whether a file or folder is in the cache. A `--fresh` run ignores those from before it."""
    since = float(os.environ.get(FRESH_SINCE, 0)) if refresh else 0
    return path.exists() and path.stat().st_mtime >= since


def cache_entry(kind: str, key: str, *, refresh: bool = True) -> Path | None:
    """The folder of a finished cache entry."""
    folder = cache_folder() / kind / key
    return folder if is_cached(folder, refresh=refresh) else None


def cached(kind: str, key: str, build: Callable[[Path], object], *, refresh: bool = True) -> Path:
    """Return the entry's folder, calling `build` on an empty folder first if there is none.

    A second process that asks for the same entry waits for the first one's result.
    """
    folder = cache_folder() / kind / key
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_name(f"{key}.lock")):
        if cache_entry(kind, key, refresh=refresh) is None:
            for abandoned in folder.parent.glob(f".{key}.*"):
                shutil.rmtree(abandoned)
            with atomic(folder) as draft:
                draft.mkdir()
                build(draft)
                os.utime(draft, (time.time(),) * 2)  # a network disk's clock may differ
    return folder
