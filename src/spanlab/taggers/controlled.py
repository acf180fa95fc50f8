"""A transformer for experiments on fragmentation, in which only the cutting of words differs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from tokenizers import Tokenizer

from spanlab import store
from spanlab.components import Evaluation, Table
from spanlab.documents import Document
from spanlab.errors import SpanlabError
from spanlab.scoring.entities import score_entities
from spanlab.scoring.tokens import tally_confusions
from spanlab.taggers.aggregation import Aggregation
from spanlab.taggers.neural import Encoded, outputs_of
from spanlab.taggers.recipe import RecipeTagger
from spanlab.text.recutting import Recutter
from spanlab.text.tags import OUTSIDE, to_tags
from spanlab.text.windows import Window, windows
from spanlab.text.words import alphanumeric, overlapping, sentences, word_spans

_EXTRAS_FILE = "controlled.json"
_ADAPTATION_RATE = 7e-5
_UNUSED = (
    "words",
    "cut_at_gold",
    "leak_gold",
    "training_unit",
    "reading_unit",
    "splitter",
    "replace_emoji",
    "adapt_on",
)


@dataclass(kw_only=True)
class ControlledTagger(RecipeTagger):
    """Windows and batches count words, so for one seed every variant takes the same steps.

    `recut` chooses the words that get `extra_pieces`: all, or those that the training texts have
    mostly inside `mentions`, or mostly in their `context`. Gold never chooses in the texts scored.
    """

    name = "controlled"

    recut: Literal["all", "mentions", "context"] = "all"
    extra_pieces: NonNegativeInt = 0
    other_cuts: bool = False
    added_words: NonNegativeInt = 0
    adapt_embeddings: bool = False
    window_words: Annotated[int, Field(ge=8)] = 64

    aggregation: Aggregation = "majority"
    freeze_embeddings: bool = False
    attention_dropout: bool = False
    tuning_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    window: PositiveInt = 512
    batch_tokens: PositiveInt = 384
    epochs: PositiveInt = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if changed := [
            name for name in _UNUSED if getattr(self, name) != getattr(RecipeTagger, name)
        ]:
            raise SpanlabError(f"controlled keeps {changed[0]} as it is. Use recipe to change it.")
        self._chosen: set[str] = set()
        self._checkpoints: Table = []

    @property
    def uses_unlabelled(self) -> bool:
        return super().uses_unlabelled or bool(self.added_words)

    def check(self) -> None:
        RecipeTagger.check(self.untrained(added_words=0))

    def _source(self, training: Sequence[str], unlabelled: Sequence[str]) -> str:
        from spanlab.pretraining.masked import LOSSES_FILE, Masking, adapted
        from spanlab.pretraining.vocabularies import extended

        plain = self.untrained(adaptation_tokens=0)
        source, self.losses = RecipeTagger._source(plain, training, unlabelled), plain.losses
        if self.added_words:
            source = str(extended(source, unlabelled, self.added_words))
        if self.adaptation_tokens:
            options = {"freeze_embeddings": not self.adapt_embeddings, "bfloat16": self.bfloat16}
            masking = Masking(self.adaptation_tokens, _ADAPTATION_RATE, **options)
            source = str(adapted(source, unlabelled, masking))
            self.losses = store.read_json(Path(source, LOSSES_FILE))
        return source

    def _configure(self, tokenizer: Tokenizer, longest: int) -> None:
        super()._configure(tokenizer, longest)
        self._recutter = Recutter(tokenizer, self.extra_pieces, elsewhere=self.other_cuts)

    def _learn(
        self,
        documents: Sequence[Document],
        learning: Sequence[Document],
        tuning: Sequence[Document],
        unlabelled: Sequence[str],
    ) -> None:
        lead: Counter[str] = Counter()
        for document in learning if self.recut != "all" else ():
            spans = word_spans(document.text)
            for (start, end), tag in zip(
                spans.tolist(), to_tags(spans, document.mentions), strict=True
            ):
                lead[document.text[start:end].lower()] += -1 if tag == OUTSIDE else 1
        is_inside = self.recut == "mentions"
        self._chosen = {word for word, count in lead.items() if (count > 0) == is_inside}
        self._checkpoints = []
        super()._learn(documents, learning, tuning, unlabelled)

    def _encode_one(self, document: Document) -> Encoded:
        text = document.text
        pieces = self._cut(text)
        words = pieces.words
        if self.extra_pieces or self.other_cuts:
            chosen = alphanumeric(text, words).tolist()
            if self.recut != "all":
                forms = (text[start:end].lower() in self._chosen for start, end in words.tolist())
                chosen = [a and b for a, b in zip(chosen, forms, strict=True)]
            pieces = self._recutter(pieces, chosen)
        at = [*np.searchsorted(pieces.spans[:, 0], words[:, 0]).tolist(), len(pieces.ids)]
        found = []
        for sentence in sentences(text, words):
            for own in windows(*sentence, self.window_words, self.window_words // 4):
                start, end, first, last = (at[place] for place in own)
                # Only a window of absurdly long words outgrows the encoder.
                for part in self._windows([(start, end)], self._limit):
                    kept = max(first, part.keep_start), min(last, part.keep_end)
                    found += [Window(*part[:2], *kept)] if kept[0] < kept[1] else []
        return Encoded(words, pieces.spans, pieces.ids, found)

    def _size(self, encoded: Encoded, window: Window) -> int:
        span = np.array([[encoded.spans[window.start, 0], encoded.spans[window.end - 1, 1]]])
        return int(np.diff(overlapping(encoded.words, span))[0, 0])

    def _f1(self, gold: Sequence[Document], encoded: list[Encoded]) -> float:
        """Each epoch gets both scores, for a comparison of the checkpoints that they would pick."""
        each = list(zip(gold, encoded, outputs_of(encoded, self.network.infer), strict=True))
        rows = [row for own in each for row in self._confusions(*own)]
        tokens = tally_confusions({document.id for document in gold}, rows).scores("macro").f1
        found = [document.with_mentions(self._decode(own, out)) for document, own, out in each]
        scores = {"tokens": tokens, "entities": score_entities(gold, found).scores().f1}
        self._checkpoints.append({"epoch": len(self._checkpoints) + 1, **scores})
        return scores[self.stop_on]

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        """Also has constrained decoding, and the pieces that this variant gave the words."""
        found, tables = self._compare(gold, get_args(Aggregation))
        extras = {"losses": self.losses, "checkpoints": self._checkpoints}
        tables |= extras | {"pieces": list(self._count_pieces(gold))}
        return Evaluation(self.combined([found]), tables)

    def _count_pieces(self, gold: Sequence[Document]) -> Iterator[dict[str, object]]:
        for document in gold:
            encoded = self._encode_one(document)
            real = alphanumeric(document.text, encoded.words)
            sizes = np.diff(overlapping(encoded.spans, encoded.words))[real, 0]
            inside = np.array(to_tags(encoded.words, document.mentions))[real] != OUTSIDE
            for place, own in (("mentions", sizes[inside]), ("context", sizes[~inside])):
                yield {"filename": document.id, "in": place, "pieces": own.sum(), "words": len(own)}

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        extras = {"chosen": sorted(self._chosen), "checkpoints": self._checkpoints}
        store.write_json(folder / _EXTRAS_FILE, extras, indent=None)

    def _read(self, folder: Path) -> None:
        super()._read(folder)
        extras = store.read_json(folder / _EXTRAS_FILE)
        self._chosen, self._checkpoints = set(extras["chosen"]), extras["checkpoints"]
