"""Which terminology a setting means: `auto`, `none`, a name or a path."""

from collections.abc import Collection, Iterable
from typing import Protocol

from spanlab.documents import NARROWER, Codes
from spanlab.errors import SpanlabError
from spanlab.progress import say
from spanlab.terminology.catalogue import NCBI
from spanlab.terminology.index import Terminology
from spanlab.terminology.spelling import keys

AUTO, NONE = "auto", "none"
_TAXON_DIGITS = 7
_LEAST_AGREEMENT = 0.05


class Coded(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def codes(self) -> Codes: ...


def distinct_codes(examples: Iterable[Coded]) -> set[str]:
    return {code for example in examples for code in example.codes} - {NARROWER}


def chosen(setting: str | None, examples: Iterable[Coded] | None = None) -> str | None:
    """`auto` is the NCBI Taxonomy, unless the examples' codes could not be its numbers."""
    if setting != AUTO:
        return None if setting is None or setting.lower() == NONE else setting
    if examples is None:
        return NCBI
    codes = distinct_codes(examples)
    numbers = sum(code.isdecimal() and len(code) <= _TAXON_DIGITS for code in codes)
    return NCBI if numbers > 0.8 * len(codes) else None


def opened(setting: str | None, examples: Collection[Coded] | None = None) -> Terminology | None:
    if not (source := chosen(setting, examples)):
        return None
    try:
        names = Terminology.open(source)
    except SpanlabError as error:
        raise SpanlabError(f"{error} To go without one, set terminology to none.") from error
    if setting == AUTO and examples is not None and not _agrees(names, examples):
        say("The codes are not those of the NCBI Taxonomy, so no terminology is used.")
        return None
    return names


def _agrees(names: Terminology, examples: Iterable[Coded]) -> bool:
    """Whether enough mentions share a word with their code's name for it to be no accident."""
    pairs = {(example.text, example.codes) for example in examples}
    alike = {codes for text, codes in pairs if {*keys(text)} & {*keys(names.describe(codes))}}
    return len(alike) > _LEAST_AGREEMENT * len({codes for _, codes in pairs})
