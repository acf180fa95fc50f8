"""Fetching a public file, checked against its publisher's checksum, and unpacking archives."""

import os
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spanlab import store
from spanlab.errors import SpanlabError, first_line
from spanlab.progress import progress, say

ARCHIVES = (".zip", ".tar.gz", ".tgz")
MAX_UNPACKED_BYTES = 20 * 2**30


def unpack(archive: Path) -> Path:
    """Unpack a zip or tar file into the cache, once."""
    key = store.fingerprint(store.file_stamp(archive))
    return store.cached("archives", key, lambda folder: _extract(archive, folder), refresh=False)


def _extract(archive: Path, folder: Path) -> None:
    def require_room(size: int) -> None:
        if size > MAX_UNPACKED_BYTES:
            raise SpanlabError(
                f"{archive} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB. "
                "Unpack the part that you need, and give its folder."
            )

    try:
        if archive.suffix.lower() != ".zip":
            with tarfile.open(archive) as tar:
                files = [member for member in tar if member.isfile()]
                require_room(sum(member.size for member in files))
                tar.extractall(folder, files, filter="data")
            return
        with zipfile.ZipFile(archive) as content:
            require_room(sum(member.file_size for member in content.infolist()))
            for member in progress(content.infolist(), f"Unpacking {archive.name}", unit="file"):
                content.extract(member, folder)  # strips `..` and roots, and makes no links
    except (zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
        raise SpanlabError(f"{archive} is damaged ({error}). Fetch it again.") from error


def download(name: str, record: int, file: str) -> Path:
    """The folder of a Zenodo record's file, downloaded once and, if an archive, unpacked."""
    return store.cached(
        "corpora", name, lambda folder: _from_zenodo(name, record, file, folder), refresh=False
    )


def _from_zenodo(name: str, record: int, file: str, folder: Path) -> None:
    import requests

    site = os.environ.get("SPANLAB_ZENODO", "https://zenodo.org").rstrip("/")
    with _explained(name, f"{file} from {site}/records/{record}"):
        answer = requests.get(f"{site}/api/records/{record}", timeout=30)
        answer.raise_for_status()
        listed = {own["key"]: own for own in answer.json()["files"]}[file]
        say(f"Downloading {name} from {site}")
        _retrieve(listed["links"]["self"], listed["checksum"], folder / file)


def download_beside_md5(name: str, address: str, folder: Path) -> None:
    """A file whose checksum is at the same address with `.md5` added, as NCBI publishes them."""
    import requests

    with _explained(name, address):
        answer = requests.get(f"{address}.md5", timeout=30)
        answer.raise_for_status()
        say(f"Downloading {name} from {address}")
        _retrieve(address, f"md5:{answer.text[:32]}", folder / address.rpartition("/")[2])


def _retrieve(address: str, checksum: str, path: Path) -> None:
    import pooch

    with progress(None, path.name, total=1, unit="B", unit_scale=True) as bar:
        fetcher = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16)  # it sets the total
        pooch.retrieve(address, checksum, path.name, path.parent, downloader=fetcher)
    if path.name.endswith(ARCHIVES):
        _extract(path, path.parent)
        path.unlink()


@contextmanager
def _explained(name: str, origin: str) -> Iterator[None]:
    import requests

    try:
        yield
    except SpanlabError:
        raise
    except (requests.RequestException, KeyError, ValueError) as error:
        cause = "no connection" if isinstance(error, requests.ConnectionError) else None
        raise SpanlabError(
            f"{name} is not under SPANLAB_DATA, and its download failed "
            f"({cause or first_line(error)}). Fetch {origin} into a folder, or unpack it there "
            f"as {name}/, and set SPANLAB_DATA to that folder."
        ) from error
