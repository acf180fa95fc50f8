"""Flair's ModelTrainer and `predict`: as its tutorial has them, and with care."""

import io
import random
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import flair
import numpy as np
import torch
from flair.data import Corpus
from flair.data import Sentence as FlairSentence
from flair.embeddings import FlairEmbeddings, StackedEmbeddings, WordEmbeddings
from flair.models import SequenceTagger
from flair.samplers import FlairSampler
from flair.trainers import ModelTrainer

from spanlab.bench import own
from spanlab.bench.measure import Measurement, fastest, timed
from spanlab.bench.task import Sentence, Task, gathered, sentences_of
from spanlab.devices import fast_precision, has_bfloat16
from spanlab.documents import Mention
from spanlab.pretraining.characters import flair_dictionary
from spanlab.taggers.bilstm_crf import BiLstmCrfTagger
from spanlab.taggers.embeddings import StackedWords
from spanlab.text.tags import from_tags

_EPOCHS = 10
_BATCH = 32


class _ByLength(FlairSampler):  # type: ignore[misc]
    def __iter__(self) -> Iterator[int]:
        order = sorted(range(len(self)), key=lambda i: (len(self.data_source[i]), random.random()))
        batches = [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]
        whole = random.sample(batches[:-1], len(batches) - 1)
        return (index for batch in (*whole, batches[-1]) for index in batch)


def _stock_embeddings(ours: StackedWords, sentences: Sequence[Sentence]) -> Any:
    """The same language models and vectors in Flair's own classes, with a row for every word."""
    assert ours.vectors
    words = sorted({word for sentence in sentences for word in sentence.words})
    rows = np.stack([ours.vectors.vector(word) for word in (*words, "")])
    vocabulary = {word: index for index, word in enumerate(words)}
    table = WordEmbeddings(None, vocab=vocabulary, embedding_length=rows.shape[1], name="fasttext")
    table.embedding.weight.data = torch.from_numpy(rows)
    contextual = [FlairEmbeddings(model.network, name=name) for name, model in ours.models.items()]
    return StackedEmbeddings([*contextual, table])


def _labelled(sentence: Sentence) -> Any:
    converted = FlairSentence(sentence.words)
    numbers = np.arange(len(sentence.tags))
    for mention in from_tags(np.stack([numbers, numbers + 1], axis=1), sentence.tags):
        converted[mention.start : mention.end].add_label("ner", mention.label)
    return converted


def _predicted(
    tagger: Any, sentences: Sequence[Sentence], size: int, careful: bool
) -> list[list[Mention]]:
    converted = [FlairSentence(sentence.words) for sentence in sentences]
    with fast_precision(flair.device, careful):
        tagger.predict(converted, mini_batch_size=size)  # which sorts by length itself
    return [
        [
            Mention(int(s.spans[span[0].idx - 1, 0]), int(s.spans[span[-1].idx - 1, 1]), span.tag)
            for span in found.get_spans("ner")
        ]
        for s, found in zip(sentences, converted, strict=True)
    ]


def train(task: Task, careful: bool) -> Measurement:
    """The careful user batches by length, takes AdamW and bfloat16, and drops the reprojection."""
    learning, held = sentences_of(task.learning), sentences_of(task.held)
    embeddings = _stock_embeddings(own.embeddings(task), [*learning, *held])
    options: dict[str, Any] = {"learning_rate": 0.1}
    if careful:
        options = {
            "learning_rate": BiLstmCrfTagger.learning_rate,
            "optimizer": torch.optim.AdamW,
            "sampler": _ByLength,
            "shuffle": False,
            "use_amp": has_bfloat16(flair.device),
        }
    flair.set_seed(0)
    with timed() as measurement:
        corpus = Corpus([_labelled(s) for s in learning], sample_missing_splits=False)
        with redirect_stderr(io.StringIO()):  # its progress bars cannot be switched off
            labels = corpus.make_label_dictionary("ner", add_unk=False)
        tagger = SequenceTagger(
            embeddings, labels, "ner", hidden_size=256, reproject_embeddings=not careful
        )
        ModelTrainer(tagger, corpus).train(
            task.folder / "flair",
            mini_batch_size=_BATCH,
            max_epochs=_EPOCHS,
            save_final_model=False,
            **options,
        )
    return measurement.scored(
        task.held, gathered(held, _predicted(tagger.eval(), held, _BATCH, False))
    )


def _stock_tagger(ours: BiLstmCrfTagger, sentences: Sequence[Sentence]) -> Any:
    """The same weights over stock embeddings, with their calibration folded into the LSTM."""
    tagger = SequenceTagger(
        _stock_embeddings(ours.embeddings, sentences),
        flair_dictionary(ours.tags),
        "ner",
        hidden_size=ours.hidden_size,
        reproject_embeddings=False,
    )
    for part in ("rnn", "linear", "crf"):
        getattr(tagger, part).load_state_dict(getattr(ours.network.module, part).state_dict())
    with torch.no_grad():
        for weight, _, bias, _ in tagger.rnn.all_weights:
            bias -= weight.mul_(ours.embeddings.scale) @ ours.embeddings.centre
    return tagger.eval()


def tag(task: Task, model: Path, careful: bool) -> Measurement:
    """The careful user takes bfloat16 and tries batch sizes."""
    sentences = sentences_of(task.texts)
    tagger, size = _stock_tagger(BiLstmCrfTagger.load(model), sentences), _BATCH
    _predicted(tagger, sentences[:1], size, careful)
    if careful:
        trial = sorted(sentences, key=lambda s: len(s.spans))[len(sentences) // 2 :][:256]
        size = fastest((32, 64, 128), lambda n: _predicted(tagger, trial, n, careful))
    with timed() as measurement:
        found = _predicted(tagger, sentences, size, careful)
    return measurement.scored(task.texts, gathered(sentences, found))
