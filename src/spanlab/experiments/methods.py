"""A methods paragraph, written from what a run's results say about themselves."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from spanlab import __version__
from spanlab.corpora.near_copies import SEQUENCE_WORDS
from spanlab.documents import Corpus
from spanlab.results import Result
from spanlab.scoring.intervals import RESAMPLES
from spanlab.taggers.base import READY_MADE

Info = Mapping[str, Any]
_LINKERS = {
    "lookup": "exact lookup among the training mentions",
    "svm": "a linear SVM over TF-IDF character n-grams",
    "sgd-svm": "a linear SVM trained by SGD over TF-IDF features",
    "partner": "a dictionary of training mentions and terminology names",
    "retrieval": "retrieving and ranking candidate names",
    "transformer": "a fine-tuned transformer classifier",
}


def methods(corpus: Corpus, results: Sequence[Result]) -> str:
    return " ".join([*_data(corpus), *_systems(results), *_scoring(results)])


def _data(corpus: Corpus) -> Iterator[str]:
    labels = sorted({m.label for document in corpus.documents for m in document.mentions})
    training, scored = (
        f"{len(own):,} texts with {sum(len(document.mentions) for document in own):,} mentions"
        for own in (corpus.training, corpus.evaluation)
    )
    yield (
        f"The corpus {corpus.name} ({', '.join(labels)}) gave {training} for training and {scored} "
        "for evaluation, which were only scored."
    )
    if corpus.split_note:
        yield corpus.split_note
    yield (
        f"{len(corpus.near_copies):,} training text(s) had been dropped for holding half the "
        f"{SEQUENCE_WORDS}-word sequences of an evaluation text."
    )


def _systems(results: Sequence[Result]) -> Iterator[str]:
    """A variant is told by how it differs from a system that was described before it."""
    told: dict[str, Info] = {}
    linkers: dict[str, Info] = {}
    for result in sorted(results, key=lambda own: own.name):
        name, info = result.name, result.info
        if "linker" in info:
            linkers[name.rpartition("+")[2]] = info
            continue
        base = max((own for own in told if name.startswith(f"{own}--")), key=len, default=None)
        if base and "members" not in info["settings"]:
            changes = {k: v for k, v in info["settings"].items() if told[base]["settings"][k] != v}
            yield f"{name} was {base} with {_listed(changes) or 'the same settings'}."
        else:
            yield f"{name} {_tagger(info)}."
        told[name] = info
    for name, own in linkers.items():
        how = _LINKERS.get(own["linker"], own["linker"])
        yield f"The linker {name} gave codes by {how}{_bracketed(own['settings'])}."


def _tagger(info: Info) -> str:
    kind, own = info["tagger"], info["settings"]
    if kind in READY_MADE:
        source = _shown(own[READY_MADE[kind]])
        return (
            f"came ready-made from {source}; its training data were not checked against the "
            "evaluation texts"
        )
    if "members" in own:
        members = "; ".join(_shown(m.get("backbone", m["tagger"])) for m in own["members"])
        return f"kept the mentions that {own['votes']} of its members ({members}) found"
    if kind == "dictionary":
        return f"matched the longest training mention at each place{_bracketed(own)}"
    if "heads" in own:
        encoder = f"the frozen {_shown(own['backbone'])}, " if own["backbone"] else ""
        told = ("networks", "heads", "epochs", "learning_rate", "min_confidence", "seed")
        what = (
            f"averaged BiLSTMs over {encoder}word vectors and out-of-fold dictionary features, "
            f"trained on {info['training_scope']}{_bracketed({key: own[key] for key in told})}"
        )
        return (
            f"learned, without an encoder, from a teacher that {what}" if kind == "fast" else what
        )
    if "learning_rate" not in own or "tuning_share" not in own:
        return f"learned from {info['training_scope']}{_bracketed(own)}"
    if kind == "bilstm-crf":
        shape = {key: own[key] for key in ("forward", "backward", "fasttext", "crf", "hidden_size")}
        what = f"trained a BiLSTM over Flair and FastText embeddings{_bracketed(shape)}"
    else:
        what = f"fine-tuned {_shown(own['backbone'])} ({own['aggregation']} over a word's subwords)"
    batch = f"{own['batch_size']} windows" if own["batch_size"] else f"{own['batch_tokens']} tokens"
    tuning = len(info["tuning_documents"])
    stop = (
        f"the best epoch was chosen on {tuning:,} of them" if tuning else "the last epoch was kept"
    )
    return (
        f"{what} on {info['training_scope']}, for at most {own['epochs']} epoch(s) with AdamW "
        f"(learning rate {own['learning_rate']:g}, weight decay {own['weight_decay']:g}, batches "
        f"of at most {batch}, keeping {own['negatives']:.0%} of the sentences without a mention, "
        f"seed {own['seed']}); {stop}"
    )


def _scoring(results: Sequence[Result]) -> Iterator[str]:
    if results:
        yield (
            "A mention counts as right if its label and both offsets match. Intervals are 95% "
            f"percentile intervals from {RESAMPLES:,} bootstrap resamples of the documents."
        )
    versions = {f"{n} {v}" for result in results for n, v in result.info["versions"].items()}
    hardware = [result.info["hardware"] for result in results]
    devices = {
        own["processor"] if own.get("device", "cpu") == "cpu" else own["device"] for own in hardware
    }
    on = f", on {' and '.join(sorted(devices))}" if any(devices) else ""
    yield f"The software was {', '.join(sorted(versions | {f'spanlab {__version__}'}))}{on}."


def _shown(value: Any) -> str:
    """A path by its last part, since a report is for sharing."""
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else str(value)


def _listed(settings: Info) -> str:
    return ", ".join(f"{name} = {_shown(value)}" for name, value in settings.items())


def _bracketed(settings: Info) -> str:
    return f" ({_listed(settings)})" if settings else ""
