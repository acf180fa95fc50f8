"""Prose and highlighted documents for notebooks. Whatever the text holds, it shows as typed."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from spanlab.documents import Document

_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'


@dataclass(frozen=True)
class Prose:
    paragraphs: Sequence[str]

    def __repr__(self) -> str:
        return "\n\n".join(self.paragraphs)

    def _repr_html_(self) -> str:
        return f"<div {_NO_MATHS}>{''.join(f'<p>{escape(p)}</p>' for p in self.paragraphs)}</div>"


@dataclass(frozen=True)
class Unabridged:
    """A pandas table whose long cells a notebook would otherwise cut short."""

    table: Any

    def __repr__(self) -> str:
        return str(self.table.to_string())

    def _repr_html_(self) -> str:
        return f"<div {_NO_MATHS}>{self.table.to_html()}</div>"


@dataclass(frozen=True)
class Highlighted:
    """A document with its mentions marked. Of overlapping mentions, the first and longest shows."""

    document: Document

    def _repr_html_(self) -> str:
        from spanlab.plots.style import COLOURS  # and Matplotlib, which `Prose` can do without

        text, parts, done = self.document.text, [], 0
        labels = sorted({mention.label for mention in self.document.mentions})
        for mention in sorted(self.document.mentions, key=lambda m: (m.start, -m.end)):
            if mention.start >= done:
                colour = COLOURS[labels.index(mention.label) % len(COLOURS)]
                caption = escape(f"{mention.label} {'|'.join(mention.codes)}".strip())
                parts.append(
                    f'{escape(text[done : mention.start])}<mark style="background:{colour}33;'
                    f'color:inherit;padding:0 .2em">{escape(text[mention.start : mention.end])} '
                    f"<small><b>{caption}</b></small></mark>"
                )
                done = mention.end
        body = "".join(parts) + escape(text[done:])
        return f'<div {_NO_MATHS} style="white-space:pre-wrap;line-height:1.9">{body}</div>'
