"""A document as one record of JSON's types: spaCy's, Prodigy's, doccano's or a dataset's row."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from spanlab.corpora import conll, tables
from spanlab.corpora.checks import Claim, Errata, checked
from spanlab.corpora.files import require_text
from spanlab.corpora.found import Found
from spanlab.documents import IMPACT_AXES, Document, Mention, parse_codes
from spanlab.errors import SpanlabError
from spanlab.text.words import word_spans

Record = dict[str, Any]
TAGS = ("ner_tags", "tags", "ner", "labels")
_IDS = ("id", "filename", "doc_id", "document_id")
_TEXTS = ("text", "data")
_MENTIONS = ("spans", "ents", "entities", "label", "labels")
_SPAN_GROUP = "sc"
_NOT_DETAILS = {*_IDS, *_TEXTS, *_MENTIONS, *TAGS, "meta", "impact", "answer", "tokens", "sents"}
_Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]+$")]


class _Span(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    start: NonNegativeInt = Field(validation_alias=AliasChoices("start", *tables.COLUMNS["start"]))
    end: NonNegativeInt = Field(validation_alias=AliasChoices("end", *tables.COLUMNS["end"]))
    label: _Name = Field(validation_alias=AliasChoices(*tables.COLUMNS["label"], "entity_group"))
    text: str = Field("", validation_alias=AliasChoices(*tables.COLUMNS["text"]))
    codes: str | list[str] = Field(
        "", validation_alias=AliasChoices("codes", "code", "kb_id", "NCBITax")
    )
    confidence: float | None = Field(None, validation_alias=AliasChoices("confidence", "score"))
    fragments: list[tuple[NonNegativeInt, NonNegativeInt]] = []
    notes: str = ""

    @model_validator(mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        if isinstance(value, list):
            return dict(zip(("start", "end", "label", "text"), value, strict=False))
        return _filled(value) if isinstance(value, dict) else value

    def mention(self) -> Mention:
        codes = self.codes if isinstance(self.codes, str) else "|".join(self.codes)
        label = normalize("NFC", self.label)
        fragments = tables.fragments_of(self.start, self.end, self.fragments)
        return Mention(
            self.start, self.end, label, parse_codes(codes), self.confidence, fragments, self.notes
        )


def _filled(record: Mapping[str, Any]) -> Record:
    return {key: value for key, value in record.items() if value is not None}


def read_record(
    content: Any, source: Path, line: int, name: str, unread: Counter[str]
) -> Iterator[Found]:
    """The record's document, unless it was rejected. `name` is its id if it has none."""
    place = f"{source}, line {line}"
    if isinstance(content, list) and list(map(type, content)) == [str, dict]:  # spaCy's pairs
        content = {"text": content[0], **content[1]}
    if not isinstance(content, dict):
        raise SpanlabError(f'{place}: not a record. Write {{"text": "...", "spans": [...]}}.')
    record = _filled(content)
    if record.get("answer") in ("reject", "ignore"):
        unread["records that were rejected or ignored in Prodigy"] += 1
        return
    if isinstance(relations := record.pop("relations", None), list) and relations:
        unread["relations in JSON records"] += len(relations)
    meta = _filled(record["meta"]) if isinstance(record.get("meta"), dict) else {}
    given = next((own[key] for own in (record, meta) for key in _IDS if key in own), name)
    name = tables.document_id(str(given).strip())
    if not name or re.search(r"[\x00-\x1f\ud800-\udfff]", name):
        raise SpanlabError(f"{place}: {name[:80]!r} cannot be an id. Give one on a single line.")
    others = {k: v for k, v in record.items() if k not in _NOT_DETAILS and k[:1] != "_"}
    details = {key: value for key, value in (meta | others).items() if value not in ("", [], {})}
    document = _document(record, name, source, line)
    yield Found(replace(document, impact=_impact(record.get("impact"), place)), details, place)


def _document(record: Record, name: str, source: Path, line: int) -> Document:
    place = f"{source}, line {line}"
    text = next((record[key] for key in _TEXTS if isinstance(record.get(key), str)), None)
    tokens, tags = record.get("tokens"), next((record[k] for k in TAGS if k in record), None)
    has_offsets = any(key in record for key in _MENTIONS[:-1])
    if _are_strings(tokens) and isinstance(tags, list) and (text is None or not has_offsets):
        if not _are_strings(tags) or len(tags) != len(record["tokens"]):
            raise SpanlabError(f"{place}: each token needs one tag, by a name such as B-PER.")
        pairs = zip(record["tokens"], tags, strict=True)
        return conll.document_of(name, [[conll.Row(*pair, place) for pair in pairs]])
    if text is None:
        raise SpanlabError(f'{place}: the record has no "text", nor "tokens" with "ner_tags".')
    require_text(text, place)
    claims = []
    for span in _spans(record, place):
        try:
            mention = (own := _Span.model_validate(span)).mention()
        except ValueError as error:
            fault = error.errors()[0] if isinstance(error, ValidationError) else None
            cause = f"{' '.join(map(str, fault['loc']))}: {fault['msg']}" if fault else error
            raise SpanlabError(
                f"{place}: a mention is wrong ({cause}). Give its start, end and label."
            ) from None
        quoted = None if mention.fragments else own.text or None
        claims.append(Claim(name, mention, quoted, source, line))
    return checked(name, text, claims, Errata())


def _are_strings(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


def _spans(record: Record, place: str) -> Sequence[Any]:
    """spaCy keeps overlapping mentions in groups; its own `sc` counts before the flat `ents`."""
    if isinstance(groups := record.get("spans"), dict):
        chosen = groups.get(_SPAN_GROUP) or record.get("ents")
        record = record | {
            "spans": chosen or (next(iter(groups.values())) if len(groups) == 1 else [])
        }
    spans: Any = next((record[key] for key in _MENTIONS if record.get(key)), [])
    if not isinstance(spans, list):
        raise SpanlabError(f"{place}: its mentions are not a list. Export labelled spans.")
    return spans


def _impact(answers: Any, place: str) -> dict[str, tuple[str, ...]] | None:
    if answers is None:
        return None
    if not isinstance(answers, dict) or not all(
        axis in IMPACT_AXES and _are_strings(codes) for axis, codes in _filled(answers).items()
    ):
        raise SpanlabError(
            f'{place}: "impact" is wrong. Give lists of codes under any of {IMPACT_AXES}.'
        )
    return {axis: tuple(sorted(codes)) for axis, codes in _filled(answers).items()}


def span_record(document: Document, mention: Mention) -> Record:
    """Every field, in JSON's types."""
    own = {"codes": list(mention.codes), "fragments": list(map(list, mention.fragments))}
    return mention._asdict() | own | {"text": document.text[mention.start : mention.end]}


def as_prodigy(document: Document, details: Mapping[str, Any]) -> Record:
    """Prodigy passes on the keys that it does not know, so this holds all that spanlab does."""
    spans = [
        {
            key: value
            for key, value in span_record(document, m).items()
            if value not in (None, "", [])
        }
        for m in document.mentions
    ]
    impact = None if document.impact is None else {a: list(c) for a, c in document.impact.items()}
    extras = _filled({"meta": dict(details) or None, "impact": impact})
    return {"id": document.id, "text": document.text, "spans": spans, **extras}


def as_doccano(document: Document, details: Mapping[str, Any]) -> Record:
    others = {key: value for key, value in details.items() if key not in _NOT_DETAILS}
    labels = [list(mention[:3]) for mention in document.mentions]
    return {"id": document.id, "text": document.text, "label": labels, **others}


def as_spacy(document: Document, details: Mapping[str, Any]) -> Record:
    """As `Doc.from_json` takes it, whose mentions are whole tokens and have no outer spaces."""
    text, spans = document.text, list[Record]()
    for m in document.mentions:
        if size := len((part := text[m.start : m.end]).strip()):
            start, codes = m.end - len(part.lstrip()), "|".join(m.codes)
            spans.append({"start": start, "end": start + size, "label": m.label, "kb_id": codes})
    runs = (edge for run in re.finditer(r"\s+", text) for edge in run.span())
    bounds = (span[edge] for span in spans for edge in ("start", "end"))
    cuts = sorted({0, len(text), *word_spans(text).ravel().tolist(), *runs, *bounds})
    # One space after a token goes with it, and any more white space is a token of its own.
    parts = ((start + (start > 0 and text[start] == " "), end) for start, end in pairwise(cuts))
    tokens = [(start, end) for start, end in parts if start < end]
    flat, done = [], 0
    for span in sorted(spans, key=lambda own: (own["start"], -own["end"])):
        if span["start"] >= done:
            flat.append(span)
            done = span["end"]
    return {
        "id": document.id,
        "text": document.text,
        "ents": flat,
        "spans": {_SPAN_GROUP: spans},
        "tokens": [{"id": n, "start": s, "end": e} for n, (s, e) in enumerate(tokens)],
        **({"meta": dict(details)} if details else {}),
    }
