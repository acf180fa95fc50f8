"""Trainer and the pipeline: as Transformers' token classification guide has them, and with care."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers

from spanlab.bench.measure import Measurement, fastest, timed
from spanlab.bench.task import Sentence, Task, gathered, sentences_of
from spanlab.devices import best_device, has_bfloat16
from spanlab.documents import Mention
from spanlab.text.tags import from_tags, tag_set

_IGNORED = -100
_TUTORIAL = {"learning_rate": 2e-5, "per_device_train_batch_size": 16, "num_train_epochs": 2}
_CAREFUL = {"learning_rate": 1e-4, "per_device_train_batch_size": 32, "num_train_epochs": 3}


def _in_bfloat16(careful: bool) -> bool:
    """On a GPU even the tutorial's reader switches it on."""
    return has_bfloat16(best_device()) and (careful or best_device().type != "cpu")


def _features(
    tokenizer: Any, sentences: Sequence[Sentence], tags: list[str]
) -> tuple[list[Any], list[Any]]:
    """Each word's label goes on its first subword. Also returns those subwords' places, by word."""
    encoded = tokenizer([s.words for s in sentences], truncation=True, is_split_into_words=True)
    features, firsts = [], []
    for index, sentence in enumerate(sentences):
        words = encoded.word_ids(index)
        first = {
            word: place for place, word in reversed(list(enumerate(words))) if word is not None
        }
        labels = [_IGNORED] * len(words)
        for word, place in first.items():
            labels[place] = tags.index(sentence.tags[word])
        features.append({name: rows[index] for name, rows in encoded.items()} | {"labels": labels})
        firsts.append(first)
    return features, firsts


def fine_tune(task: Task, careful: bool, epochs: int | None = None) -> Measurement:
    """The careful user groups by length, takes bfloat16, a warm-up and spanlab's learning rate."""
    from transformers import (
        AutoModelForTokenClassification,
        AutoTokenizer,
        Trainer,
        TrainingArguments,
    )

    transformers.logging.set_verbosity_error()
    transformers.set_seed(0)
    learning, held = sentences_of(task.learning), sentences_of(task.held)
    tags = tag_set((m.label for d in task.documents for m in d.mentions), "BIO")
    options: dict[str, Any] = dict(_CAREFUL if careful else _TUTORIAL)
    options["num_train_epochs"] = epochs or options["num_train_epochs"]
    if careful:
        steps = len(learning) / options["per_device_train_batch_size"] * options["num_train_epochs"]
        options["warmup_steps"] = int(0.06 * steps)
        if "group_by_length" in inspect.signature(TrainingArguments).parameters:
            options["group_by_length"] = True
        else:  # Transformers 5
            options["train_sampling_strategy"] = "group_by_length"
    with timed() as measurement:
        spaced = transformers.AutoConfig.from_pretrained(task.backbone).model_type == "roberta"
        tokenizer = AutoTokenizer.from_pretrained(
            task.backbone, **({"add_prefix_space": True} if spaced else {})
        )
        trainer = Trainer(
            AutoModelForTokenClassification.from_pretrained(
                task.backbone, num_labels=len(tags), ignore_mismatched_sizes=True
            ),
            TrainingArguments(
                str(task.folder / "trainer"),
                weight_decay=0.01,
                bf16=_in_bfloat16(careful),
                use_cpu=best_device().type == "cpu",
                save_strategy="no",
                report_to="none",
                disable_tqdm=True,
                **options,
            ),
            transformers.DataCollatorForTokenClassification(tokenizer),
            _features(tokenizer, learning, tags)[0],
        )
        trainer.train()
    # Untimed, and by hand: `predict` would follow the training sampler, and shuffle its answers.
    held.sort(key=lambda sentence: len(sentence.spans))
    (features, firsts), best = _features(tokenizer, held, tags), []
    for start in range(0, len(held), 16):
        batch = trainer.data_collator(features[start : start + 16]).to(trainer.model.device)
        with torch.no_grad():
            best += trainer.model.eval()(**batch).logits.argmax(dim=2).tolist()
    found = [
        from_tags(s.spans, [tags[row[first[w]] if w in first else 0] for w in range(len(s.spans))])
        for s, row, first in zip(held, best, firsts, strict=True)
    ]
    return measurement.scored(task.held, gathered(held, found))


def tag(task: Task, model: Path, careful: bool) -> Measurement:
    """The careful user sorts the sentences by length, takes bfloat16, and tries batch sizes."""
    transformers.logging.set_verbosity_error()
    sentences = sentences_of(task.texts)
    tagger = transformers.pipeline(
        "token-classification",
        str(model),
        aggregation_strategy="first",
        dtype=torch.bfloat16 if _in_bfloat16(careful) else torch.float32,
        device=best_device(),
    )
    tagger(sentences[0].text)
    size = 1
    if careful:
        sentences.sort(key=lambda sentence: len(sentence.text))
        on_cpu = best_device().type == "cpu"
        trial = [s.text for s in sentences[len(sentences) // 2 :][: 128 if on_cpu else 1024]]
        size = fastest(
            (8, 16, 32) if on_cpu else (32, 128, 512), lambda n: tagger(trial, batch_size=n)
        )
    texts = [sentence.text for sentence in sentences]
    with timed() as measurement:
        answers = tagger(texts, batch_size=size)
    found = [
        [_mention(s, entity) for entity in own] for s, own in zip(sentences, answers, strict=True)
    ]
    return measurement.scored(task.texts, gathered(sentences, found))


def tag_untrained(task: Task, backbone: str, careful: bool) -> Measurement:
    """Time does not depend on the weights. This head finds nothing, which is the quickest case."""
    folder = task.folder / "untrained"
    if not folder.exists():
        transformers.logging.set_verbosity_error()
        model = transformers.AutoModelForTokenClassification.from_pretrained(
            backbone, id2label={0: "O", 1: "B-X"}
        )
        model.classifier.bias.data[0] = 100
        model.save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(backbone).save_pretrained(folder)
    return replace(tag(task, folder, careful), f1=None)


def _mention(sentence: Sentence, entity: dict[str, Any]) -> Mention:
    """With SentencePiece, the pipeline's span starts at the space before the word."""
    end = sentence.start + entity["end"]
    words = sentence.text[entity["start"] : entity["end"]].lstrip()
    return Mention(end - len(words), end, entity["entity_group"])
