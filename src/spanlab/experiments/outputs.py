"""Where a run writes, and what it may never write over."""

import shutil
from pathlib import Path

from spanlab import store
from spanlab.corpora.catalogue import CATALOGUE
from spanlab.corpora.files import PRIVATE
from spanlab.corpora.loading import Source, catalogue_name
from spanlab.corpora.sheets import write_sheet
from spanlab.documents import Corpus
from spanlab.errors import SpanlabError
from spanlab.experiments.experiment import REFERENCE


def is_reference(out: Path) -> bool:
    return out.resolve().parts[-2:] == REFERENCE.parts


def figures_folder(out: Path) -> Path:
    return out.resolve().parents[1] / "figures" if is_reference(out) else out / "figures"


def spare_the_record(out: Path, profile: str, source: Source) -> None:
    record = [store.bundled(name).resolve() for name in ("figures", str(REFERENCE))]
    if is_reference(out):
        is_allowed = profile == "cpu" and catalogue_name(source) in CATALOGUE
    else:
        is_allowed = not any(figures_folder(out).resolve().is_relative_to(own) for own in record)
    if not is_allowed:
        raise SpanlabError(
            f"Writing to {out} would change the record of the cpu profile on public corpora. "
            "Choose another --out."
        )


def make_private(folder: Path) -> None:
    """Git is to ignore a folder that is ours alone."""
    if not is_reference(folder) and not any(folder.glob("*")):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text(PRIVATE)


def write_split(corpus: Corpus, out: Path) -> None:
    """Each document's split, so that another tool can learn from the same ones."""
    rows = [(d.id, name) for name, split in corpus.splits.items() for d in split]
    rows += [(name, "dropped as a near-copy") for name in corpus.near_copies]
    write_sheet(out / f"{corpus.name}_split.csv", [("filename", "split"), *rows])


def copy_notebooks(folder: Path) -> tuple[int, int]:
    """Returns how many were copied, and how many were there already and stay as they are."""
    ours = store.bundled("notebooks")
    sources = [*ours.glob("*.ipynb"), *ours.glob("lesson/*.ipynb")]
    make_private(folder)
    missing = [source for source in sources if not (folder / source.relative_to(ours)).exists()]
    for source in missing:
        with store.atomic(folder / source.relative_to(ours)) as draft:
            shutil.copyfile(source, draft)
    return len(missing), len(sources) - len(missing)
