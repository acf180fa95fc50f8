"""The terminologies that have a name, and where they are published."""

import os
from pathlib import Path

from spanlab import store
from spanlab.corpora.catalogue import data_folder
from spanlab.corpora.downloads import ARCHIVES, download, download_beside_md5, unpack
from spanlab.errors import SpanlabError, unknown

NCBI, SPANISH = "ncbi-taxonomy", "ncbi-taxonomy-spanish"
FILES = {NCBI: "taxdmp.zip", SPANISH: "ncbi-taxo-names-spanish_v2.dmp"}
_SPANISH_RECORD = 6451758


def locate(source: str | Path) -> Path:
    """A file or folder. A name resolves under SPANLAB_DATA, and else is downloaded once."""
    if isinstance(source, str) and (name := source.lower()) in FILES:
        data = data_folder()
        given = [data / name, data / FILES[name]] if data else []
        path = next((own for own in given if own.exists()), None) or _downloaded(name)
    elif not source or not (path := Path(source).expanduser()).exists():
        error = unknown("terminology", str(source), FILES)
        raise SpanlabError(f"{error} Or give the path of NCBI's dump or of a table.")
    return unpack(path) if path.name.lower().endswith(ARCHIVES) else path


def _downloaded(name: str) -> Path:
    if name == SPANISH:
        return download(name, _SPANISH_RECORD, FILES[name])
    site = os.environ.get("SPANLAB_NCBI", "https://ftp.ncbi.nlm.nih.gov/pub/taxonomy").rstrip("/")
    address = f"{site}/{FILES[name]}"
    return store.cached(
        "corpora", name, lambda folder: download_beside_md5(name, address, folder), refresh=False
    )
