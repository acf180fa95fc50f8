"""A fine-tuned Hugging Face encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import torch
from pydantic import PositiveFloat, PositiveInt
from torch.nn import functional

from spanlab.devices import best_device, fast_precision
from spanlab.documents import Document, Mention
from spanlab.scoring.entities import score_entities
from spanlab.scoring.tokens import confusions
from spanlab.taggers.aggregation import Aggregation, aggregate
from spanlab.taggers.base import Evaluation
from spanlab.taggers.neural import Encoded, NeuralTagger
from spanlab.text.subwords import cut, from_hub, plain_copy, pretrained_tokenizer
from spanlab.text.tags import tag_set, to_tags
from spanlab.text.windows import check_overlap


@dataclass(kw_only=True)
class TransformerTagger(NeuralTagger):
    """Any encoder with a fast tokenizer, by name or folder, trained with a loss on every subword.

    `aggregation` turns subword predictions into words. `freeze_embeddings` leaves the word
    embeddings as pretrained, which spares the optimiser most of a multilingual model's weights.
    """

    name = "transformer"
    scheme = "BIO"

    backbone: str = "distilbert/distilbert-base-multilingual-cased"
    aggregation: Aggregation = "mean"
    freeze_embeddings: bool = True
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 1e-4
    patience: PositiveInt = 2

    def check(self) -> None:
        probe = self.untrained()
        probe.tags = tag_set(["label"], self.scheme)
        probe._build([], [])

    def _build(self, training: Sequence[str], unlabelled: Sequence[str]) -> None:
        names = dict(enumerate(self.tags))
        self._open(
            self.backbone,
            id2label=names,
            label2id={tag: index for index, tag in names.items()},
            ignore_mismatched_sizes=True,  # the backbone may be a tagger for other labels
        )
        self._model.get_input_embeddings().requires_grad_(not self.freeze_embeddings)

    def _open(self, source: str, **options: Any) -> None:
        self._pretrained_tokenizer = pretrained_tokenizer(source)
        self._model = from_hub("AutoModelForTokenClassification", source, **options)
        self._device = best_device()
        self.network = self._model.to(self._device, torch.float32)
        self.tokenizer = plain_copy(self._pretrained_tokenizer.backend_tokenizer)

        probe = self.tokenizer.encode("a")
        text = [index for index, part in enumerate(probe.sequence_ids) if part is not None]
        self._opening = torch.tensor(probe.ids[: text[0]], dtype=torch.long)
        self._closing = torch.tensor(probe.ids[text[-1] + 1 :], dtype=torch.long)
        # RoBERTa-like models count two positions that no token may take.
        positions = getattr(self._model.config, "max_position_embeddings", 0) - 2
        longest = min(self._pretrained_tokenizer.model_max_length, max(positions, 0) or 2**31)
        self._limit = longest - len(self._opening) - len(self._closing)
        check_overlap(min(self.window, self._limit), self.overlap)

    def _encode(self, texts: Sequence[str]) -> list[Encoded]:
        return [
            Encoded(
                p.words, p.spans, torch.from_numpy(p.ids), self._windows(p.sentences, self._limit)
            )
            for p in (cut(self.tokenizer, text) for text in texts)
        ]

    def _logits(self, inputs: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """The logits of the text's pieces, end to end, without special tokens or padding."""
        before, after = len(self._opening), len(self._closing)
        ids = functional.pad(inputs, (before, after))
        ids[:, :before] = self._opening
        ends = (before + lengths)[:, None]
        ids.scatter_(1, ends + torch.arange(after), self._closing.expand(len(ids), -1))
        place = torch.arange(ids.shape[1])
        attended, of_text = place < ends + after, (place >= before) & (place < ends)
        ids[~attended] = self._pretrained_tokenizer.pad_token_id or 0
        with fast_precision(self._device):
            output = self._model(
                input_ids=ids.to(self._device), attention_mask=attended.long().to(self._device)
            )
        logits: torch.Tensor = output.logits[of_text.to(self._device)]
        return logits.float()

    def _loss(
        self, inputs: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor
    ) -> torch.Tensor:
        logits = self._logits(inputs, lengths)
        return functional.cross_entropy(logits, targets.to(self._device), reduction="sum")

    def _infer(self, inputs: torch.Tensor, lengths: torch.Tensor) -> Sequence[torch.Tensor]:
        return torch.split(self._logits(inputs, lengths).softmax(dim=1).cpu(), lengths.tolist())

    def _decode(
        self, encoded: Encoded, outputs: torch.Tensor, method: Aggregation | None = None
    ) -> list[Mention]:
        chosen = method or self.aggregation
        return aggregate(encoded.words, encoded.spans, outputs.numpy(), self.tags, chosen)

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        """Also counts the subwords' own labels, and scores the same logits by each aggregation."""
        self._require_fit()
        predicted: dict[Aggregation, list[Document]] = {m: [] for m in get_args(Aggregation)}
        subwords = []
        for document, encoded, outputs in self._run(gold):
            for method, found in predicted.items():
                found.append(document.with_mentions(self._decode(encoded, outputs, method)))
            best = outputs.reshape(-1, len(self.tags)).argmax(dim=1).tolist()
            ours = to_tags(encoded.spans, document.mentions)
            subwords += confusions(document.id, ours, [self.tags[index] for index in best])
        aggregations = []
        for method, found in predicted.items():
            tally = score_entities(gold, found)
            aggregations += [
                {"aggregation": method, "filename": name, "right": r, "predicted": p, "gold": g}
                for name, (r, p, _, g) in zip(
                    tally.documents, tally.counts.sum(axis=1).astype(int).tolist(), strict=True
                )
            ]
        columns = ("filename", "gold", "predicted", "count")
        tables = {
            "history": self.history,
            "subwords": [dict(zip(columns, row, strict=True)) for row in subwords],
            "aggregations": aggregations,
        }
        return Evaluation(predicted[self.aggregation], tables)

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        self._model.save_pretrained(folder)
        self._pretrained_tokenizer.save_pretrained(folder)

    def _read(self, folder: Path) -> None:
        super()._read(folder)
        self._open(str(folder), use_safetensors=True, local_files_only=True)
