"""A corpus to and from pandas and Hugging Face datasets."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanlab.corpora import tables
from spanlab.corpora.found import SPLIT, Found, assembled
from spanlab.corpora.records import TAGS, Record, as_prodigy, read_record, span_record
from spanlab.corpora.splits import split_named
from spanlab.documents import Corpus, Document, Mention
from spanlab.errors import SpanlabError
from spanlab.text.tags import Scheme, tag_set, to_tags
from spanlab.text.words import word_spans

if TYPE_CHECKING:
    import pandas as pd

_AS_JSON = ("meta", "impact")
"""In a dataset, whose columns must have one shape."""


def to_pandas(corpus: Corpus | Sequence[Document]) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """A table of documents, with their other columns, and a table of mentions."""
    import pandas as pd

    corpus = Corpus.of(corpus).flagged()
    pairs = [(name, document) for name, split in corpus.splits.items() for document in split]
    documents = [
        {**corpus.details.get(d.id, {}), "id": d.id, SPLIT: name, "text": d.text}
        | ({} if d.impact is None else {"impact": dict(d.impact)})
        for name, d in pairs
    ]
    columns = dict.fromkeys(["id", SPLIT, "text", *(key for own in documents for key in own)])
    mentions = [{"id": d.id, **span_record(d, m)} for _, d in pairs for m in d.mentions]
    fields = ["id", *Mention._fields[:3], "text", *Mention._fields[3:]]
    return pd.DataFrame(documents, columns=list(columns)), pd.DataFrame(mentions, columns=fields)


def from_pandas(
    documents: "pd.DataFrame", mentions: "pd.DataFrame | None" = None, name: str = "corpus"
) -> Corpus:
    """Rows of `documents` read as JSON records do. `mentions` cite them by `id` or `filename`."""
    rows = _rows(documents)
    if mentions is not None:
        by_document = defaultdict(list)
        for mention in _rows(mentions):
            by_document[_id_of(mention, "mentions")].append(mention)
        rows = [row | {"spans": by_document.pop(_id_of(row, "documents"), [])} for row in rows]
        if by_document:
            raise SpanlabError(
                f"The mentions cite {next(iter(by_document))!r}, which is not among the documents. "
                "Add it, or correct the id."
            )
    unread = Counter[str]()
    return assembled(name, list(_found(rows, "documents", None, unread)), unread)


def _rows(frame: "pd.DataFrame") -> list[Record]:
    """In JSON's types, with None for what is missing. A column's letter case plays no part."""
    known = {own.lower(): own for names in tables.COLUMNS.values() for own in names}
    frame = frame.rename(columns=lambda column: known.get(str(column).lower(), str(column)))
    frame = frame.convert_dtypes().astype(object)
    rows = frame.where(frame.notna(), None).to_dict("records")
    text = json.dumps(
        rows, default=lambda own: own.tolist() if hasattr(own, "tolist") else str(own)
    )
    return list(json.loads(text))


def _id_of(row: Record, table: str) -> str:
    for column in tables.COLUMNS["document"]:
        if row.get(column) is not None:
            row["id"] = tables.document_id(str(row[column]))
            return str(row["id"])
    raise SpanlabError(f"A row of the {table} has no id or filename. Fill in such a column.")


def _found(
    rows: Iterable[Record], source: str, split: str | None, unread: Counter[str]
) -> Iterator[Found]:
    for number, row in enumerate(rows, 1):
        for found in read_record(row, Path(source), number, f"{source}-{number}", unread):
            yield found._replace(split=split)


def to_datasets(corpus: Corpus | Sequence[Document], scheme: Scheme = "BIO") -> Any:
    """A `DatasetDict` with the exact `spans`, and `tokens` and `ner_tags` for training scripts.

    The tokens are spanlab's words, which the gold does not shape. A tag covers a whole word.
    """
    try:
        from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value
    except ImportError as error:
        raise SpanlabError("This needs the datasets library. Run: pip install datasets") from error

    corpus = Corpus.of(corpus).flagged()
    labels = (m.label for d in corpus.documents for m in d.mentions)
    text, number = Value("string"), Value("int64")
    span = {"start": number, "end": number, "label": text, "text": text, "codes": List(text)}
    span |= {"confidence": Value("float64"), "fragments": List(List(number)), "notes": text}
    columns = {"id": text, "text": text, "spans": List(span), "tokens": List(text)}
    columns |= {TAGS[0]: List(ClassLabel(names=tag_set(labels, scheme)))}
    features = Features(columns | dict.fromkeys(_AS_JSON, text))

    def row(document: Document) -> Record:
        spans, record = (
            word_spans(document.text),
            as_prodigy(document, corpus.details.get(document.id, {})),
        )
        return record | {
            "spans": [span_record(document, mention) for mention in document.mentions],
            "tokens": [document.text[start:end] for start, end in spans.tolist()],
            TAGS[0]: to_tags(spans, document.mentions, scheme),
            **{key: json.dumps(record.get(key), ensure_ascii=False) for key in _AS_JSON},
        }

    rows = {name: list(map(row, split)) for name, split in corpus.splits.items()}
    return DatasetDict(
        {
            name: Dataset.from_dict({key: [r[key] for r in own] for key in features}, features)
            for name, own in rows.items()
        }
    )


def from_datasets(dataset: Any, name: str = "corpus") -> Corpus:
    """A `Dataset` or `DatasetDict` with `text` and `spans`, or with `tokens` and `ner_tags`."""
    unread, finds = Counter[str](), list[Found]()
    for split, own in (dataset if isinstance(dataset, Mapping) else {"train": dataset}).items():
        if not split_named(str(split)):
            raise SpanlabError(
                f"The split {split!r} has no known role. Name it train, dev or test."
            )
        rows = (_decoded(row, own.features) for row in own.with_format(None))
        finds += _found(rows, str(split), split_named(str(split)), unread)
    return assembled(name, finds, unread)


def _decoded(row: Record, features: Mapping[str, Any]) -> Record:
    """With the names of the tags in place of their numbers, and nothing that JSON lacks."""
    row = dict(json.loads(json.dumps(row, default=str)))
    for key in row.keys() & TAGS:
        if names := getattr(getattr(features[key], "feature", None), "names", None):
            row[key] = [names[number] if number >= 0 else number for number in row[key]]
    for key in _AS_JSON:
        if isinstance(row.get(key), str) and row[key][:1] in ("{", "n"):
            row[key] = json.loads(row[key]) if row[key][0] == "{" else None
    return row
