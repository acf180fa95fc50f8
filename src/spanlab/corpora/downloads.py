"""Fetching a public archive from Zenodo, checked against the record's checksum, and unpacking."""

import os
import zipfile
from pathlib import Path

from spanlab import store
from spanlab.errors import SpanlabError, first_line
from spanlab.progress import progress, say

MAX_UNPACKED_BYTES = 20 * 2**30


def unpack(archive: Path) -> Path:
    """Unpack a zip file into the cache, once."""
    key = store.fingerprint(store.file_stamp(archive))
    return store.cached("archives", key, lambda folder: _extract(archive, folder), refresh=False)


def _extract(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as content:
            if sum(member.file_size for member in content.infolist()) > MAX_UNPACKED_BYTES:
                raise SpanlabError(
                    f"{archive} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB. "
                    "Unpack the part that you need, and give its folder."
                )
            for member in progress(content.infolist(), f"Unpacking {archive.name}", unit="file"):
                content.extract(member, folder)  # strips `..` and roots, and makes no links
    except zipfile.BadZipFile as error:
        raise SpanlabError(f"{archive} is damaged ({error}). Fetch it again.") from error


def download(name: str, record: int, archive: str) -> Path:
    """The unpacked archive of a Zenodo record, downloaded once."""
    return store.cached(
        "corpora", name, lambda folder: _fetch(name, record, archive, folder), refresh=False
    )


def _fetch(name: str, record: int, archive: str, folder: Path) -> None:
    import pooch
    import requests

    site = os.environ.get("SPANLAB_ZENODO", "https://zenodo.org").rstrip("/")
    try:
        answer = requests.get(f"{site}/api/records/{record}", timeout=30)
        answer.raise_for_status()
        listed = {file["key"]: file for file in answer.json()["files"]}[archive]
        say(f"Downloading {name} from {site}")
        with progress(None, archive, total=listed["size"], unit="B", unit_scale=True) as bar:
            fetcher = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16)
            pooch.retrieve(
                listed["links"]["self"], listed["checksum"], archive, folder, downloader=fetcher
            )
    except (requests.RequestException, KeyError, ValueError) as error:
        cause = "no connection" if isinstance(error, requests.ConnectionError) else None
        raise SpanlabError(
            f"The corpus {name} is not under SPANLAB_DATA, and its download failed "
            f"({cause or first_line(error)}). Fetch {archive} from {site}/records/{record} into "
            f"a folder, or unpack it there as {name}/, and set SPANLAB_DATA to that folder."
        ) from error
    _extract(folder / archive, folder)
    (folder / archive).unlink()
