"""Prose and tables for notebooks. Whatever the text holds, it shows as typed."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from spanlab.documents import Document
from spanlab.markup import block


@dataclass(frozen=True)
class Prose:
    paragraphs: Sequence[str]

    def __repr__(self) -> str:
        return "\n\n".join(self.paragraphs)

    def _repr_html_(self) -> str:
        return block("".join(f"<p>{escape(paragraph)}</p>" for paragraph in self.paragraphs))


@dataclass(frozen=True)
class Unabridged:
    """A pandas table whose long cells a notebook would otherwise cut short."""

    table: Any

    def __repr__(self) -> str:
        return str(self.table.to_string())

    def _repr_html_(self) -> str:
        return block(self.table.to_html())


@dataclass(frozen=True)
class Highlighted:
    """A document with its mentions marked, as it also shows by itself in a notebook."""

    document: Document

    def _repr_html_(self) -> str:
        return self.document._repr_html_()
