"""The embedded demo corpus: model-written, model-labelled cases with their labels in line."""

import re

from spanlab.corpora.files import read_file
from spanlab.documents import Corpus, Document, Mention, parse_codes
from spanlab.store import bundled

_MENTION = re.compile(r"\[([^\]]+)\]\((\w+) ([^\s)]+)([^)]*)\)")


def parse_case(name: str, marked: str) -> Document:
    """
    >>> case = parse_case("a", "Tiene un [perro](SPECIES 9615 pet).")
    >>> case.text, case.mentions[0][:4], case.impact
    ('Tiene un perro.', (9, 14, 'SPECIES', ('9615',)), {'pet': ('9615',)})
    """
    mentions = []
    impact: dict[str, tuple[str, ...]] = {}
    removed = 0
    for match in _MENTION.finditer(marked):
        text, label, code, axes = match.groups()
        start = match.start() - removed
        removed += len(match[0]) - len(text)
        codes = parse_codes(code)
        mentions.append(Mention(start, start + len(text), label, codes, notes=axes.strip()))
        for axis in axes.split():
            impact[axis] = tuple(sorted({*impact.get(axis, ()), "|".join(codes)}))
    return Document(name, _MENTION.sub(r"\1", marked), tuple(mentions), impact)


def read_demo() -> Corpus:
    splits = {}
    for split in ("train", "valid"):
        cases = re.split(r"(?m)^## ", read_file(bundled(f"data/demo/{split}.md")))[1:]
        splits[split] = [parse_case(*case.strip().split("\n", 1)) for case in cases]
    return Corpus("demo", splits, "valid")
