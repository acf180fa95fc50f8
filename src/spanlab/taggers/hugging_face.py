"""Any Hugging Face token classifier, as it is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spanlab import store
from spanlab.components import Evaluation
from spanlab.documents import Document, Entry
from spanlab.errors import SpanlabError
from spanlab.taggers.aggregation import Aggregation
from spanlab.taggers.neural import Encoded, Infer
from spanlab.taggers.ready_made import ReadyModel
from spanlab.taggers.transformer import TransformerTagger
from spanlab.text.batches import Array
from spanlab.text.subwords import from_hub
from spanlab.text.tags import OUTSIDE, tag_or_inside, tag_set

_NAMES_FILE = "labels.json"


class _Reader(TransformerTagger):
    """Our reading of a text, with a model's own tags summed into those of a BIO `tag_set`."""

    def open(self, source: str, names: dict[str, str | None], **options: Any) -> None:
        self._open(source, **options)
        self._fitted = self.exact = True
        theirs = [_renamed(tag, names) for tag in _tags(self.network.module.config)]
        self.tags = tag_set((tag[2:] for tag in theirs if tag != OUTSIDE), "BIO")
        self._sums = np.equal.outer(theirs, self.tags).astype(np.float32)

    def _run(
        self, documents: Sequence[Document], infer: Infer
    ) -> Iterator[tuple[Document, Encoded, Array]]:
        return super()._run(documents, lambda own: [rows @ self._sums for rows in infer(own)])


def _tags(config: Any) -> list[str]:
    return [tag_or_inside(str(config.id2label[number])) for number in range(config.num_labels)]


def _renamed(tag: str, names: dict[str, str | None]) -> str:
    label = tag != OUTSIDE and names.get(tag[2:], tag[2:])
    return f"{'B' if tag[0] in 'BS' else 'I'}-{label}" if label else OUTSIDE


@dataclass(kw_only=True)
class HuggingFaceTagger(ReadyModel):
    """`model` is a name or a folder. Most were trained on first subwords, hence the default."""

    name = "huggingface"
    can_save = True

    aggregation: Aggregation = "first"

    def __post_init__(self) -> None:
        super().__post_init__()
        reading = {name: self.settings[name] for name in ("aggregation", "window", "overlap")}
        self._reader = _Reader(**reading)

    def _open(self) -> Collection[str]:
        if not self.model:
            raise SpanlabError("huggingface has no model. Give one by its name or folder.")
        config = from_hub("AutoConfig", self.model)
        is_tagger = any(
            own.endswith("ForTokenClassification") for own in config.architectures or ()
        )
        if not is_tagger or OUTSIDE not in (tags := _tags(config)):
            raise SpanlabError(
                f"{self.model!r} is not a token classifier with an O among its labels. Give a "
                "fine-tuned tagger, or train this one as the backbone of `transformer`."
            )
        return {tag[2:] for tag in tags if tag != OUTSIDE}

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        super()._fit(documents, lexicon, unlabelled)
        self._reader.open(self.model, self._names)

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        return self._reader._predict(documents)

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        self._require_fit()
        return self._reader.evaluate(gold)

    def _write(self, folder: Path) -> None:
        self._reader._write(folder)
        store.write_json(folder / _NAMES_FILE, self._names)

    def _read(self, folder: Path) -> None:
        self._names = store.read_json(folder / _NAMES_FILE)
        self._reader.open(str(folder), self._names, use_safetensors=True, local_files_only=True)
