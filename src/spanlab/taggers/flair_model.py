"""Any Flair sequence tagger, as it is. Its file is a pickle, and runs code when it is loaded."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from spanlab.documents import Document, Mention
from spanlab.errors import SpanlabError, first_line
from spanlab.progress import progress
from spanlab.taggers.ready_made import ReadyModel
from spanlab.text.tags import OUTSIDE, tag_or_inside
from spanlab.text.windows import windows
from spanlab.text.words import sentences, word_spans

_NOT_LABELS = (OUTSIDE, "<unk>", "<START>", "<STOP>")


@dataclass(kw_only=True)
class FlairTagger(ReadyModel):
    """`model` is a name or a file. It is given our words, as Flair's own would shift offsets."""

    name = "flair"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._tagger: Any = None

    def _open(self) -> Collection[str]:
        from flair.nn import Classifier

        logging.getLogger("flair").setLevel(logging.ERROR)  # it would log to standard output
        try:
            self._tagger = Classifier.load(self.model)
            tags = self._tagger.label_dictionary.get_items()
        except Exception as error:  # a download or a pickle can fail in any way
            raise SpanlabError(
                f"Cannot load the Flair tagger {self.model!r} ({first_line(error)}). Check the "
                "name and your connection, or give the path of its .pt file."
            ) from error
        return {tag_or_inside(tag)[2:] for tag in tags if tag not in _NOT_LABELS}

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        tagged = progress(documents, "Tagging with flair", unit="text")
        return [d.with_mentions(self._renamed(self._mentions(d.text))) for d in tagged]

    def _mentions(self, text: str) -> list[Mention]:
        from flair.data import Sentence

        spans = word_spans(text)
        parts = [
            w for own in sentences(text, spans) for w in windows(*own, self.window, self.overlap)
        ]
        read = [Sentence([text[s:e] for s, e in spans[w.start : w.end].tolist()]) for w in parts]
        if read:
            self._tagger.predict(read, label_name=self.name)
        found, done = [], 0
        for window, sentence in zip(parts, read, strict=True):
            for label in sentence.get_labels(self.name):
                tokens = getattr(label.data_point, "tokens", [label.data_point])
                first, last = (window.start + token.idx - 1 for token in (tokens[0], tokens[-1]))
                is_own = max(done, window.keep_start) <= first < window.keep_end
                if is_own and label.value not in _NOT_LABELS:
                    start, end, done = int(spans[first, 0]), int(spans[last, 1]), last + 1
                    found.append(Mention(start, end, label.value, confidence=float(label.score)))
        return found
