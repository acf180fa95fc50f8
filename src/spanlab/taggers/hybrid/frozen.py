"""A pretrained encoder that is read and never trained: a vector for each word, in its context.

One pass serves every epoch and every network, which is what makes a base-size encoder affordable
on a CPU.
"""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from spanlab import store
from spanlab.machine import has_gpu
from spanlab.taggers.architectures import FAMILIES, is_supported
from spanlab.taggers.neural import Encoded, Infer, outputs_of
from spanlab.tensors import mapped
from spanlab.text.batches import Array
from spanlab.text.framing import Framing
from spanlab.text.subwords import (
    cut_apart,
    from_hub,
    load_tokenizer,
    longest_input,
    pretrained_tokenizer,
)
from spanlab.text.units import runs
from spanlab.text.windows import windows
from spanlab.text.words import Spans, overlapping, sentences

_SOURCE = "source.txt"
_BLOCK = 8192
_PIECES = 128
"""Neighbouring sentences are read together up to this length."""


class FrozenEncoder:
    """The encoder in a `folder`, of which `lower_layers` makes one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._config = folder, store.read_json(folder / "config.json")
        self.width: int = self._config.get("hidden_size") or self._config["dim"]
        self.exact, self.bfloat16 = False, True
        self._readers: dict[str, Infer] = {}
        self._source = (folder / _SOURCE).read_text("utf-8")
        self._tokenizer = load_tokenizer(str(folder / "tokenizer.json"))
        self._framing = Framing.of(self._tokenizer, self._config.get("pad_token_id"))
        longest = store.read_json(folder / "tokenizer_config.json")["model_max_length"]
        self._limit = min(_PIECES, longest_input(self._config, longest) - len(self._framing))
        self._tensors = mapped(folder / "model.safetensors")
        self.spared_seconds = 0.0
        """What the vectors that were found in the cache had once cost."""

    @classmethod
    def lower_layers(cls, backbone: str, depth: float) -> Self:
        """That share of an encoder's layers. The top ones serve its pretraining, and cost time."""

        def build(folder: Path) -> None:
            layers = max(1, round(depth * from_hub("AutoConfig", backbone).num_hidden_layers))
            pretrained_tokenizer(backbone).save_pretrained(folder)
            model = from_hub("AutoModel", backbone, num_hidden_layers=layers)
            model.float().save_pretrained(folder)
            (folder / _SOURCE).write_text(key, "utf-8")

        key = store.fingerprint(backbone, store.stamp_if_path(backbone), depth)
        return cls(store.cached("frozen-encoders", key, build, refresh=False))

    def save(self, folder: Path) -> None:
        shutil.copytree(self.folder, folder, copy_function=store.share)

    @property
    def _precision(self) -> str:
        if not self.exact and is_supported(self._config) and not has_gpu():
            return "int8"
        return "bfloat16" if self.bfloat16 and not self.exact else "float32"

    def _reader(self) -> Infer:
        if self._precision != "int8":
            from spanlab.taggers.hybrid.states import States

            is_halved = self._precision == "bfloat16"
            return States(str(self.folder), self._framing, bfloat16=is_halved).infer
        from spanlab.taggers.int8 import Int8Layers

        prefix = FAMILIES[self._config["model_type"]][0]
        tensors = {f"{prefix}.{name}": value for name, value in self._tensors.items()}
        return Int8Layers(self._config, tensors, self._framing).infer

    def vectors(self, texts: Sequence[tuple[str, Spans]]) -> list[Array]:
        """For each text and its words, the mean state of each word's pieces."""
        encoded = [self._encoded(text, words) for text, words in texts]
        if self._precision not in self._readers:
            self._readers = {self._precision: self._reader()}
        states = outputs_of(encoded, self._readers[self._precision])
        return [self._by_word(*own) for own in zip(encoded, states, strict=True)]

    def _encoded(self, text: str, words: Spans) -> Encoded:
        pieces, size = cut_apart(self._tokenizer, text, words, sentences(text, words)), self._limit
        read = [w for run in runs(pieces.sentences, size) for w in windows(*run, size, size // 4)]
        return Encoded(words, pieces.spans, pieces.ids, read)

    def _by_word(self, encoded: Encoded, states: Array) -> Array:
        ranges = overlapping(encoded.spans, encoded.words)
        means = np.empty((len(ranges), self.width), np.float16)
        for at in range(0, len(ranges), _BLOCK):
            own = ranges[at : at + _BLOCK]
            pieces, (first, last) = states[own[0, 0] : own[-1, 1]], (own - own[0, 0]).T
            sums = np.zeros((len(pieces) + 1, self.width))
            np.cumsum(pieces.reshape(-1, self.width), axis=0, dtype=float, out=sums[1:])
            means[at : at + _BLOCK] = (sums[last] - sums[first]) / (last - first).clip(1)[:, None]
        return means

    def remembered(self, texts: Sequence[tuple[str, Spans]]) -> list[Array]:
        """The `vectors` of labelled texts, which other settings and seeds will read again."""
        encoder = [self._source, self._precision]
        keys = [store.fingerprint(encoder, text, words.tolist()) for text, words in texts]
        folder = store.cache_folder() / "word-states"
        files = [folder / f"{key}.npz" for key in keys]
        found: dict[Path, Any] = {}
        for file in filter(store.is_cached, dict.fromkeys(files)):
            with np.load(file) as content:
                found[file] = content["vectors"]
                self.spared_seconds += float(content["seconds"])
        if new := {f: own for f, own in zip(files, texts, strict=True) if f not in found}:
            start, vectors = time.perf_counter(), self.vectors(list(new.values()))
            pace = (time.perf_counter() - start) / max(1, sum(map(len, vectors)))
            for file, own in zip(new, vectors, strict=True):
                found[file] = own
                with store.atomic(file) as draft:
                    np.savez(draft, vectors=own, seconds=pace * len(own))
        return [found[file] for file in files]
