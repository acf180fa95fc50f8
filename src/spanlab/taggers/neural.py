"""What the neural taggers share: batches by token budget, the training loop, early stopping."""

import random
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch.nn.utils.rnn import pad_sequence

from spanlab import store
from spanlab.corpora.loading import hold_out
from spanlab.devices import seeded
from spanlab.documents import Document, Entry, Mention, in_batches
from spanlab.errors import SpanlabError
from spanlab.progress import progress
from spanlab.scoring.entities import score_entities
from spanlab.taggers.base import Evaluation, Table, Tagger
from spanlab.text.tags import Scheme, tag_set, to_tags
from spanlab.text.windows import Window, check_overlap, windows
from spanlab.text.words import Spans

_MIN_STEPS_PER_EPOCH = 40
_PREDICTION_TOKENS = 2048


@dataclass(frozen=True)
class Encoded:
    """A text as a network reads it: one row of `inputs` for each token in `spans`."""

    words: Spans
    spans: Spans
    inputs: torch.Tensor
    windows: list[Window]


class Example(NamedTuple):
    inputs: torch.Tensor
    targets: torch.Tensor
    has_mention: bool


def by_token_budget(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Indices in batches of like length, longest first, of at most `budget` tokens once padded."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batches and (len(batches[-1]) + 1) * lengths[batches[-1][0]] <= budget:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


@dataclass(kw_only=True)
class NeuralTagger(Tagger):
    """Tags sentence by sentence; a sentence longer than `window` is read in overlapping windows.

    Each epoch takes every sentence with a mention and a new share, `negatives`, of the others.
    `tuning_share` of the documents are held out, to keep the epoch with the best strict F1 and to
    stop after `patience` epochs below it.
    """

    epochs: PositiveInt
    learning_rate: PositiveFloat
    patience: PositiveInt
    batch_tokens: PositiveInt = 768
    negatives: Annotated[float, Field(ge=0, le=1)] = 0.3
    tuning_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    window: PositiveInt = 256
    overlap: NonNegativeInt = 64
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    scheme: ClassVar[Scheme]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_overlap(self.window, self.overlap)
        self.network: torch.nn.Module
        self.tags: list[str] = []
        self.history: Table = []

    @abstractmethod
    def _build(self, training: Sequence[str], unlabelled: Sequence[str]) -> None:
        """Make the untrained `network` for `tags`, given the training and pretraining texts."""

    @abstractmethod
    def _encode(self, texts: Sequence[str]) -> list[Encoded]: ...

    @abstractmethod
    def _loss(
        self, inputs: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor
    ) -> torch.Tensor:
        """The summed loss of a padded batch, longest first; `targets` are joined end to end."""

    @abstractmethod
    def _infer(self, inputs: torch.Tensor, lengths: torch.Tensor) -> Sequence[torch.Tensor]:
        """For each sequence of a padded batch, a row of output for each token, on the CPU."""

    @abstractmethod
    def _decode(self, encoded: Encoded, outputs: torch.Tensor) -> list[Mention]: ...

    def _windows(self, sentences: Sequence[tuple[int, int]], limit: int) -> list[Window]:
        size = min(self.window, limit)
        return [w for start, end in sentences for w in windows(start, end, size, self.overlap)]

    def tuning_documents(self, documents: Sequence[Document]) -> list[Document]:
        tuning = hold_out(documents, self.tuning_share)[1]
        with_mentions = sum(bool(document.mentions) for document in tuning)
        usable = 0 < with_mentions < sum(bool(document.mentions) for document in documents)
        return tuning if usable else []

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        tuning = self.tuning_documents(documents)
        learning = hold_out(documents, self.tuning_share if tuning else 0)[0]
        self.tags = tag_set((m.label for d in documents for m in d.mentions), self.scheme)
        with seeded(self.seed):
            texts = [document.text for document in documents]
            self._build(texts, unlabelled or texts)
            self._train(self._plan(list(self._examples(learning))), tuning)

    def _examples(self, documents: Sequence[Document]) -> Iterator[Example]:
        number = {tag: index for index, tag in enumerate(self.tags)}
        for document, encoded in self._encoded(documents):
            tags = to_tags(encoded.spans, document.mentions, self.scheme)
            targets = torch.tensor([number[tag] for tag in tags], dtype=torch.long)
            for start, end, _, _ in encoded.windows:
                own = targets[start:end]
                yield Example(encoded.inputs[start:end], own, bool(own.any()))

    def _encoded(self, documents: Sequence[Document]) -> Iterator[tuple[Document, Encoded]]:
        for chunk in _chunks(documents, f"Reading for {self.name}"):
            yield from zip(chunk, self._encode([d.text for d in chunk]), strict=True)

    def _plan(self, examples: list[Example]) -> list[list[list[Example]]]:
        """The batches of every epoch. A small corpus gets smaller batches, and so enough steps."""
        generator, epochs = random.Random(self.seed), []
        for _ in range(self.epochs):
            chosen = [e for e in examples if e.has_mention or generator.random() < self.negatives]
            generator.shuffle(chosen)
            lengths = [len(example.targets) for example in chosen]
            budget = min(self.batch_tokens, sum(lengths) // _MIN_STEPS_PER_EPOCH)
            batches = [[chosen[i] for i in batch] for batch in by_token_budget(lengths, budget)]
            generator.shuffle(batches)
            epochs.append(batches)
        return epochs

    def _train(self, plan: list[list[list[Example]]], tuning: Sequence[Document]) -> None:
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        optimiser = torch.optim.AdamW(weights, self.learning_rate, weight_decay=0.01, fused=True)
        steps = sum(map(len, plan))
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (0.06 * steps + 1), 1 - step / (steps + 1))
        )
        held = [encoded for _, encoded in self._encoded(tuning)]
        self.history, best_f1, best_epoch, best = [], -1.0, 0, []
        with progress(None, f"Training {self.name}", total=steps, unit="step") as bar:
            for epoch, batches in enumerate(plan, 1):
                self.network.train()
                total, tokens = 0.0, 0
                for batch in batches:
                    targets = torch.cat([example.targets for example in batch])
                    loss = self._loss(*_padded([example.inputs for example in batch]), targets)
                    torch.autograd.backward(loss / len(targets))
                    torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
                    optimiser.step()
                    optimiser.zero_grad()
                    schedule.step()
                    total, tokens = total + loss.item(), tokens + len(targets)
                    bar.update()
                if not total < float("inf"):
                    raise SpanlabError(f"{self.name} diverged. Lower its learning_rate.")
                f1 = self._f1(tuning, held) if tuning else 0.0
                loss_per_token = total / max(tokens, 1)
                self.history.append(
                    {"epoch": epoch, "loss": loss_per_token, "tuning_f1": f1 if tuning else None}
                )
                bar.set_postfix_str(f"epoch {epoch}, tuning F1 {f1:.3f}" * bool(tuning), False)
                if f1 >= best_f1:
                    best_f1, best_epoch, best = f1, epoch, [w.detach().clone() for w in weights]
                elif epoch - best_epoch >= self.patience:
                    bar.total = bar.n  # or a notebook would show the bar as failed
                    break
        with torch.no_grad():
            for weight, value in zip(weights, best, strict=True):
                weight.copy_(value)

    def _f1(self, gold: Sequence[Document], encoded: list[Encoded]) -> float:
        outputs = zip(encoded, self._outputs(encoded), strict=True)
        predicted = [d.with_mentions(self._decode(*o)) for d, o in zip(gold, outputs, strict=True)]
        return score_entities(gold, predicted).scores().f1

    def _outputs(self, encoded: list[Encoded]) -> list[torch.Tensor]:
        """Each text's rows of output, every token's from the window that keeps it."""
        parts = [(text, window) for text in encoded for window in text.windows]
        kept = [torch.empty(0)] * len(parts)
        self.network.eval()
        with torch.no_grad():
            lengths = [window.end - window.start for _, window in parts]
            for batch in by_token_budget(lengths, max(_PREDICTION_TOKENS, self.batch_tokens)):
                chosen = [parts[index] for index in batch]
                rows = self._infer(*_padded([text.inputs[w.start : w.end] for text, w in chosen]))
                for index, (_, w), own in zip(batch, chosen, rows, strict=True):
                    kept[index] = own[w.keep_start - w.start : w.keep_end - w.start]
        remaining = iter(kept)
        return [torch.cat([torch.empty(0), *(next(remaining) for _ in e.windows)]) for e in encoded]

    def _run(
        self, documents: Sequence[Document]
    ) -> Iterator[tuple[Document, Encoded, torch.Tensor]]:
        for chunk in _chunks(documents, f"Tagging with {self.name}"):
            encoded = self._encode([document.text for document in chunk])
            yield from zip(chunk, encoded, self._outputs(encoded), strict=True)

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        return [d.with_mentions(self._decode(e, outputs)) for d, e, outputs in self._run(documents)]

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        return Evaluation(super().evaluate(gold).predictions, {"history": self.history})

    def _write(self, folder: Path) -> None:
        store.write_json(folder / "training.json", {"tags": self.tags, "history": self.history})

    def _read(self, folder: Path) -> None:
        content = store.read_json(folder / "training.json")
        self.tags, self.history = content["tags"], content["history"]


def _padded(sequences: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    return pad_sequence(sequences, batch_first=True), torch.tensor([len(s) for s in sequences])


def _chunks(documents: Sequence[Document], description: str) -> Iterator[list[Document]]:
    with progress(None, description, total=len(documents), unit="text") as bar:
        for chunk in in_batches(documents):
            yield chunk
            bar.update(len(chunk))
