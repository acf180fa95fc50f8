"""A fine-tuned Hugging Face encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PositiveFloat, PositiveInt
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from spanlab import store
from spanlab.components import Evaluation, Table
from spanlab.documents import Document, Mention
from spanlab.machine import has_gpu
from spanlab.scoring.entities import score_entities
from spanlab.scoring.tokens import Confusion, confusions
from spanlab.taggers.aggregation import WORD_BY_WORD, Aggregation, aggregate
from spanlab.taggers.architectures import is_supported
from spanlab.taggers.neural import Encoded, Infer, NeuralTagger
from spanlab.tensors import mapped
from spanlab.text.batches import Array
from spanlab.text.framing import Framing
from spanlab.text.subwords import (
    Pieces,
    cut,
    cut_apart,
    load_tokenizer,
    longest_input,
    plain_copy,
    pretrained_tokenizer,
)
from spanlab.text.tags import tag_set, to_tags
from spanlab.text.windows import check_overlap
from spanlab.text.words import sentences

if TYPE_CHECKING:
    from spanlab.taggers.encoder import Encoder

EXITS_FILE = "exits.safetensors"


@dataclass(kw_only=True)
class TransformerTagger(NeuralTagger):
    """Any encoder with a fast tokenizer, by name or folder, trained with a loss on every subword.

    `aggregation` turns subword predictions into words. `freeze_embeddings` leaves the word
    embeddings as pretrained, which spares the optimiser most of a multilingual model's weights.
    On a CPU, `predict` runs a BERT-like encoder in 8 bits and with early exits, unless `exact`.
    """

    name = "transformer"
    attention_dropout = True

    backbone: str = "distilbert/distilbert-base-multilingual-cased"
    aggregation: Aggregation = "mean"
    freeze_embeddings: bool = True
    trim_embeddings: bool = True
    early_exit: bool = True
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 1e-4
    patience: PositiveInt = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.network: Encoder
        self._exits: dict[str, Array] = {}
        self._int8: Infer | None = None

    def check(self) -> None:
        probe = self.untrained()
        probe.tags = tag_set(["label"], self.scheme)
        probe._build([], [])

    def _source(self, training: Sequence[str], unlabelled: Sequence[str]) -> str:
        """The name or folder of the encoder to fine-tune."""
        return self.backbone

    def _build(self, training: Sequence[str], unlabelled: Sequence[str]) -> None:
        from spanlab.taggers.exits import Exits

        names = dict(enumerate(self.tags))
        self._open(
            self._source(training, unlabelled),
            attention_dropout=self.attention_dropout,
            id2label=names,
            label2id={tag: index for index, tag in names.items()},
            ignore_mismatched_sizes=True,  # the backbone may be a tagger for other labels
        )
        model = self.network.module
        model.get_input_embeddings().requires_grad_(not self.freeze_embeddings)
        self._exits, self._int8 = {}, None
        if self.early_exit and is_supported(self._config) and model.config.num_hidden_layers > 1:
            exits = Exits(model.config.num_hidden_layers, model.config.hidden_size)
            self.network.exits = exits.to(self.network.device)

    def _open(self, source: str, **options: Any) -> None:
        from spanlab.pretraining.pretrained import load_model
        from spanlab.taggers.encoder import Encoder

        self._pretrained_tokenizer = tokenizer = pretrained_tokenizer(source)
        model = load_model("AutoModelForTokenClassification", source, **options)
        self._config = model.config.to_dict()
        self._configure(plain_copy(tokenizer.backend_tokenizer), tokenizer.model_max_length)
        self.network = Encoder(
            model, self._framing, bfloat16=self.bfloat16, trim=self.trim_embeddings
        )

    def _configure(self, tokenizer: Tokenizer, longest: int) -> None:
        self.tokenizer, config = tokenizer, self._config
        self._framing = Framing.of(self.tokenizer, config.get("pad_token_id"))
        self._limit = longest_input(config, longest) - len(self._framing)
        check_overlap(min(self.window, self._limit), self.overlap)

    def _calibrate(self, tuning: Sequence[Array]) -> None:
        if self.network.exits is not None:
            self._exits = self.network.exits.calibrated(self.network.infer(tuning))
            self.network.exits = None

    def _encode(self, documents: Sequence[Document]) -> list[Encoded]:
        return [
            Encoded(p.words, p.spans, p.ids, self._windows(p.sentences, self._limit))
            for p in (self._cut(document.text) for document in documents)
        ]

    def _cut(self, text: str) -> Pieces:
        if self._inner is None:
            return cut(self.tokenizer, text)
        words = self._words(text)
        return cut_apart(self.tokenizer, text, words, sentences(text, words))

    def _is_quantised(self) -> bool:
        return not self.exact and is_supported(self._config) and not has_gpu()

    def _tagging(self) -> Infer:
        if not self._is_quantised():
            if self._int8:  # `exact` was set later
                self._require_whole()
            return self.network.infer
        if self._int8 is None:
            state = self.network.module.state_dict()
            self._int8 = self._quantise({name: value.numpy() for name, value in state.items()})
        return self._int8

    def _quantise(self, tensors: dict[str, Array]) -> Infer:
        from spanlab.taggers.int8 import Int8Encoder

        return Int8Encoder(self._config, tensors, self._exits, self._framing).infer

    def _decode(
        self, encoded: Encoded, outputs: Array, method: Aggregation | None = None
    ) -> list[Mention]:
        if not len(outputs):
            return []
        probabilities, chosen = outputs[:, : len(self.tags)], method or self.aggregation
        return aggregate(encoded.words, encoded.spans, probabilities, self.tags, chosen)

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        """Also counts the subwords' own labels, and scores the same logits by each aggregation.

        It is always exact, so that no study of a model measures a shortcut instead.
        """
        return Evaluation(*self._compare(gold, WORD_BY_WORD))

    def _compare(
        self, gold: Sequence[Document], methods: Sequence[Aggregation]
    ) -> tuple[list[Document], dict[str, Table]]:
        every = list(dict.fromkeys([*methods, self.aggregation]))
        predicted, tables = self._evaluate(gold, [d.with_mentions(()) for d in gold], every)
        aggregations = []
        for method, found in predicted.items():
            tally = score_entities(gold, found)
            aggregations += [
                {"aggregation": method, "filename": name, "right": r, "predicted": p, "gold": g}
                for name, (r, p, _, g) in zip(
                    tally.documents, tally.counts.sum(axis=1).astype(int).tolist(), strict=True
                )
            ]
        return predicted[self.aggregation], tables | {"aggregations": aggregations}

    def _evaluate(
        self, gold: Sequence[Document], inputs: Sequence[Document], methods: Sequence[Aggregation]
    ) -> tuple[dict[Aggregation, list[Document]], dict[str, Table]]:
        self._require_whole()
        predicted: dict[Aggregation, list[Document]] = {method: [] for method in methods}
        subwords = []
        read = self._run(inputs, self.network.infer)
        for document, (_, encoded, outputs) in zip(gold, read, strict=True):
            for method, found in predicted.items():
                found.append(document.with_mentions(self._decode(encoded, outputs, method)))
            subwords += self._confusions(document, encoded, outputs)
        columns = ("filename", "gold", "predicted", "count")
        rows = [dict(zip(columns, row, strict=True)) for row in subwords]
        return predicted, {"history": self.history, "subwords": rows}

    def _confusions(self, gold: Document, encoded: Encoded, outputs: Array) -> list[Confusion]:
        best = outputs[:, : len(self.tags)].argmax(axis=1).tolist() if len(outputs) else []
        ours = to_tags(encoded.spans, gold.mentions)
        return confusions(gold.id, ours, [self.tags[index] for index in best])

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        self.network.module.save_pretrained(folder)
        self._pretrained_tokenizer.save_pretrained(folder)
        if self._exits:
            save_file(self._exits, folder / EXITS_FILE)

    def _read(self, folder: Path) -> None:
        super()._read(folder)
        self._exits = load_file(folder / EXITS_FILE) if (folder / EXITS_FILE).exists() else {}
        self._config = store.read_json(folder / "config.json")
        if self._only_predicts and self._is_quantised():
            longest = store.read_json(folder / "tokenizer_config.json")["model_max_length"]
            self._configure(load_tokenizer(str(folder / "tokenizer.json")), longest)
            self._int8 = self._quantise(mapped(folder / "model.safetensors"))
        else:
            self._open(str(folder), use_safetensors=True, local_files_only=True)
