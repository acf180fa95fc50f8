"""The public corpora: where each is published, and how its archive is laid out."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from spanlab import store
from spanlab.corpora import tables
from spanlab.corpora.brat import read_brat
from spanlab.corpora.checks import Errata
from spanlab.corpora.downloads import download, unpack
from spanlab.corpora.files import text_files
from spanlab.documents import Corpus, Entry
from spanlab.errors import SpanlabError


@dataclass(frozen=True)
class PublicCorpus:
    record: int
    archive: str
    landmark: str
    """A path that the corpus's top folder holds."""
    read: Callable[[Path, Errata], Corpus]
    errata: frozenset[tuple[str, int, int]] = frozenset()
    own_layout: bool = True
    """Whether a folder with the landmark can only be laid out like this corpus."""

    def top_folder(self, folder: Path) -> Path | None:
        """Archives wrap their content in a folder or two."""
        levels = ([folder], *(sorted(folder.glob(depth)) for depth in ("*/", "*/*/")))
        return next((p for level in levels for p in level if (p / self.landmark).exists()), None)

    def load(self, top: Path, *, verified: bool = False) -> Corpus:
        """In a `verified` download, any wrong mention is the publisher's, so it is an erratum."""
        errata = Errata(lambda c: verified or (c.document, *c.mention[:2]) in self.errata)
        return replace(self.read(top, errata), errata=errata.dropped)


def _read_livingner(top: Path, errata: Errata) -> Corpus:
    splits, lexicon, nosocomial = {}, [], []
    for split, folder, prefix in (
        ("train", "training", "training"),
        ("valid", "valid", "validation"),
    ):
        texts = top / folder / "text-files"
        claims = tables.read_claims(top / folder / f"subtask2-Norm/{prefix}_entities_subtask2.tsv")
        nosocomial += [(c.document, *c.mention[:2]) for c in claims if c.is_nosocomial]
        documents, textless = tables.with_texts(claims, text_files(texts), errata)
        if split == "valid":
            tables.require_texts(textless, texts)
        lexicon += [Entry(c.quoted or "", *c.mention[2:4], c.document) for c in textless]
        for table in (top / folder / "subtask3-Clinical-Impact").glob("*.tsv"):
            impacts = tables.read_impact(table)
            documents = [replace(d, impact=impacts.get(d.id, d.impact)) for d in documents]
        splits[split] = documents
    return Corpus("livingner", splits, "valid", lexicon, nosocomial=nosocomial)


def _read_socialdisner(top: Path, errata: Errata) -> Corpus:
    claims, splits = tables.read_claims(top / "mentions.tsv"), {}
    for split, folder in (("train", "training"), ("valid", "validation")):
        texts = text_files(top / "train-valid-txt-files" / folder)
        splits[split], claims = tables.with_texts(claims, texts, errata)
    tables.require_texts(claims, top)
    return Corpus("socialdisner", splits, "valid")


def _brat_reader(name: str, **folders: str) -> Callable[[Path, Errata], Corpus]:
    def read(top: Path, errata: Errata) -> Corpus:
        splits = {split: read_brat(top / folder, errata) for split, folder in folders.items()}
        for split, folder in folders.items():
            if not splits[split]:
                raise SpanlabError(f"{top / folder} has no .ann files. Unpack all of {name}.")
        return Corpus(name, splits, "test")

    return read


CATALOGUE = {
    "livingner": PublicCorpus(
        7684093,
        "livingner-bundle_training_valid_test_background_multilingual.zip",
        "training/subtask2-Norm/training_entities_subtask2.tsv",
        _read_livingner,
    ),
    "socialdisner": PublicCorpus(
        6359365,
        "SocialDisNER_Data.zip",
        "train-valid-txt-files",
        _read_socialdisner,
        frozenset({("1255988269864583168", 28, 31)}),
    ),
    "meddocan": PublicCorpus(
        4279323,
        "meddocan.zip",
        "test/brat",
        _brat_reader("meddocan", train="train/brat", dev="dev/brat", test="test/brat"),
        own_layout=False,
    ),
    "cantemist": PublicCorpus(
        3978041,
        "cantemist.zip",
        "train-set/cantemist-norm",
        _brat_reader(
            "cantemist",
            train="train-set/cantemist-norm",
            dev1="dev-set1/cantemist-norm",
            dev2="dev-set2/cantemist-norm",
            test="test-set/cantemist-norm",
        ),
    ),
}


def data_folder() -> Path | None:
    """The folder named by SPANLAB_DATA, where names resolve before anything is downloaded."""
    if not (value := os.environ.get("SPANLAB_DATA")):
        return None
    folder = Path(value).expanduser()
    if not folder.is_dir():
        raise SpanlabError(
            f"SPANLAB_DATA is {value!r}, which is not a folder. Correct it, or unset it to "
            "download the corpora."
        )
    return folder


def is_at_hand(name: str) -> bool:
    """Whether a public corpus can be had without a download."""
    data = data_folder()
    is_given = data and ((data / name).is_dir() or (data / CATALOGUE[name].archive).is_file())
    return bool(is_given or store.cache_entry("corpora", name, refresh=False))


def locate(name: str) -> tuple[Path, bool]:
    """A public corpus's top folder, and whether it is a download that passed its checksum."""
    corpus, data = CATALOGUE[name], data_folder()
    if data and (data / name).is_dir():
        folder, verified = data / name, False
    elif data and (data / corpus.archive).is_file():
        folder, verified = unpack(data / corpus.archive), False
    else:
        folder, verified = download(name, corpus.record, corpus.archive), True
    if top := corpus.top_folder(folder):
        return top, verified
    raise SpanlabError(f"{folder} lacks {corpus.landmark}. Unpack all of {corpus.archive} there.")
