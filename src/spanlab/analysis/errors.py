"""Counts and examples of each type of error."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from tokenizers import Tokenizer

from spanlab.analysis.fragmentation import BAND, with_pieces
from spanlab.analysis.mentions import Results, ratio
from spanlab.corpora.demo import parse_case
from spanlab.documents import Corpus, Document
from spanlab.scoring.error_types import ERROR_TYPES, Error, errors
from spanlab.scoring.intervals import Interval, bootstrap
from spanlab.taggers.rules import apply_rules
from spanlab.text.words import fold

Documents = Sequence[Document]
_CONTEXT = 30
# Model-written: a sentence with its gold, and with a made-up prediction.
_EXAMPLES = (
    ("Tiene el [virus de la rabia](SPECIES 1).", "Tiene el [virus](SPECIES 1) de la rabia."),
    ("Crecen [bacilos](SPECIES 1) pleomórficos.", "Crecen [bacilos pleomórficos](SPECIES 1)."),
    ("Dolor en el raquis.", "Dolor en el [raquis](SPECIES 1)."),
    ("Se detecta [SARS-CoV-2](SPECIES 1).", "Se detecta [SARS-CoV](SPECIES 1)-2."),
    ("Un [gato](SPECIES 1) y un gato hidráulico.", "Un [gato](SPECIES 1) y un gato hidráulico."),
    ("Le picó una [avispa](SPECIES 1).", "Le picó una avispa."),
)


def _errors(gold: Documents, after: Documents, before: Documents) -> Iterator[list[Error]]:
    for document, predicted, earlier in zip(gold, after, before, strict=True):
        added = {m[:3] for m in predicted.mentions} - {m[:3] for m in earlier.mentions}
        yield list(errors(document, predicted, added))


def error_counts(
    gold: Documents, systems: Mapping[str, tuple[Documents, Documents]]
) -> pd.DataFrame:
    """Errors for each 100 gold mentions, from predictions after and before propagation."""
    sizes, rows = [len(document.mentions) for document in gold], []
    for name, predictions in systems.items():
        found = list(_errors(gold, *predictions))
        for kind in ERROR_TYPES:
            counts = np.array([sum(error.kind == kind for error in own) for own in found])
            rate = bootstrap(np.stack([100.0 * counts, sizes], axis=1), ratio)
            rows.append([kind, name, int(counts.sum()), *rate])
    return pd.DataFrame(rows, columns=["type", "system", "errors", *Interval._fields])


def error_table(corpus: Corpus, results: Results, tokenizer: Tokenizer) -> pd.DataFrame:
    """A row for every error of every system: its place and type, its fragmentation, and if seen."""
    rows, training = [], corpus.training_entries
    for system, result in results.items():
        learned, gold = result.learned_from, result.scored(corpus.evaluation)
        seen = {(fold(entry.text), entry.label) for entry in training if entry.document in learned}
        for document, predicted in zip(gold, result.documents(gold), strict=True):
            for kind, mention, is_gold in sorted(
                errors(document, predicted), key=lambda e: e.mention[:2]
            ):
                is_seen = (fold(document.text_of(mention)), mention.label) in seen
                rows.append(
                    [
                        system,
                        document.id,
                        *mention[:3],
                        kind,
                        is_gold,
                        "un" * (not is_seen) + "seen",
                    ]
                )
    columns = ["system", "filename", "start", "end", "label", "type", "is_gold", "training"]
    table = with_pieces(pd.DataFrame(rows, columns=columns), corpus, tokenizer)
    return table.assign(pieces=table[BAND]).drop(columns=BAND)


def error_examples(
    source: tuple[Documents, Documents, Documents] | None = None, each: int = 3
) -> pd.DataFrame:
    """Errors in context: model-written ones, or a source's gold and two stages of predictions."""
    gold, after, before = source or _written()
    rows = [
        [
            error.kind,
            "gold, not found" if error.is_gold else "predicted, wrong",
            f"{d.text[max(0, start - _CONTEXT) : start]}[{d.text[start:end]}]"
            f"{d.text[end : end + _CONTEXT]}",
        ]
        for d, own in zip(gold, _errors(gold, after, before), strict=True)
        for error in own
        for start, end in [error.mention[:2]]
    ]
    rows.sort(key=lambda row: ERROR_TYPES.index(row[0]))
    table = pd.DataFrame(rows, columns=["type", "mention", "in context"])
    return table.groupby("type").head(each).set_index("type")


def _written() -> tuple[Documents, Documents, Documents]:
    gold, before = (
        [parse_case("example", own) for own in side] for side in zip(*_EXAMPLES, strict=True)
    )
    # Two mentions, one within the other, of which the tagger finds the longer.
    whole = parse_case("example", "Serología de [hepatitis B y C](SPECIES 1).")
    inner = whole.mentions[0]._replace(end=whole.mentions[0].end - len(" y C"))
    gold, before = [*gold, whole.with_mentions([inner, *whole.mentions])], [*before, whole]
    return gold, [apply_rules(document, ["propagate"]) for document in before], before
