"""Stored predictions: what sits between slow training and quick analysis."""

import gzip
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanlab import store
from spanlab.corpora.tables import cited, read_mentions
from spanlab.documents import Annotations, Document
from spanlab.markup import facts

if TYPE_CHECKING:  # it is slow to import, and only tables need it
    import pandas as pd

_HEADER = "filename\tlabel\toff0\toff1\tcode\tconfidence\n"


@dataclass(frozen=True)
class Result:
    """A system's predictions for an evaluation split, as files without any text.

    `<stem>.tsv.gz` has the mentions, `<stem>.json` says how they were made, and each
    `<stem>.<table>.csv.gz` holds what spans cannot give.
    """

    name: str
    stem: Path = field(repr=False)  # a saved notebook should not hold a user's folders
    origin: str = "loaded"

    def _file(self, suffix: str) -> Path:
        return self.stem.with_name(self.stem.name + suffix)

    def exists(self) -> bool:
        return self._file(".json").is_file()

    @cached_property
    def info(self) -> dict[str, Any]:
        return store.read_manifest(self._file(".json"), "result")

    @cached_property
    def predictions(self) -> Annotations:
        return read_mentions(self._file(".tsv.gz"))

    def _repr_html_(self) -> str:
        info, counts = self.info, Counter(m.label for own in self.predictions.values() for m in own)
        values = {
            "corpus": f"{info['corpus']}, {info['split']} split",
            "trained on": f"{info['training_scope']}, in {info['training_seconds']:,} s",
            "backbone": ", ".join(self.backbones) or "none",
            "mentions": ", ".join(f"{count:,} {label}" for label, count in sorted(counts.items())),
            "tables": ", ".join(info["tables"]) or "none",
        }
        return facts(f"{self.name} ({self.origin})", values)

    def scored(self, gold: Sequence[Document]) -> list[Document]:
        """Those of the evaluation texts that it has predictions for: all, or a fixed draw."""
        drawn = set(self.info.get("scored_documents", ()))
        return [document for document in gold if not drawn or document.id in drawn]

    def documents(self, texts: Sequence[Document]) -> list[Document]:
        """The given documents, with the predictions in place of their mentions."""
        return [text.with_mentions(self.predictions.get(text.id, ())) for text in texts]

    @property
    def backbones(self) -> list[str]:
        """The system's encoders: none, one, or those of an ensemble's members."""
        settings = self.info["settings"]
        return [
            own["backbone"] for own in settings.get("members", [settings]) if own.get("backbone")
        ]

    @property
    def learned_from(self) -> set[str]:
        """The ids of the documents whose mentions this system has seen."""
        given = {*self.info["training_documents"], *self.info["lexicon_documents"]}
        return given - set(self.info["tuning_documents"])

    def table(self, name: str) -> "pd.DataFrame | None":
        import pandas as pd

        if name not in self.info["tables"]:
            return None
        # Ids and labels stay text even when they look like numbers or `NA`.
        columns = self.info["tables"][name]
        return pd.read_csv(
            self._file(f".{name}.csv.gz"), dtype=columns, keep_default_na=False, na_values=[""]
        )

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """Every table, as `write` takes them."""
        frames = {name: self.table(name) for name in self.info["tables"]}
        return {name: own.to_dict("records") for name, own in frames.items() if own is not None}

    def write(
        self,
        predictions: Sequence[Document],
        tables: Mapping[str, list[dict[str, Any]]],
        info: dict[str, Any],
    ) -> None:
        import pandas as pd

        lines = [
            f"{cited(d.id)}\t{m.label}\t{m.start}\t{m.end}\t{'|'.join(m.codes)}\t"
            f"{'' if m.confidence is None else round(m.confidence, 4)}\n"
            for d in predictions
            for m in d.mentions
        ]
        contents = {".tsv.gz": _HEADER + "".join(lines)}
        text_columns = {}
        for name, rows in tables.items():
            if rows:
                contents[f".{name}.csv.gz"] = pd.DataFrame(rows).to_csv(index=False)
                text_columns[name] = {k: "str" for k, v in rows[0].items() if isinstance(v, str)}
        for suffix, content in contents.items():
            with store.atomic(self._file(suffix)) as draft:
                draft.write_bytes(gzip.compress(content.encode(), mtime=0))
        store.write_manifest(self._file(".json"), "result", info | {"tables": text_columns})

    def copy_to(self, folder: Path) -> None:
        """Copy the files under the system's name. The manifest, last, marks them whole."""
        target = Result(self.name, folder / self.name)
        if target.stem.resolve() == self.stem.resolve():
            return
        target._file(".json").unlink(missing_ok=True)
        for suffix in (".tsv.gz", *(f".{name}.csv.gz" for name in self.info["tables"]), ".json"):
            with store.atomic(target._file(suffix)) as draft:
                shutil.copyfile(self._file(suffix), draft)
