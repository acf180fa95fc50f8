"""Text as HTML that shows as typed, whatever it holds."""

from collections.abc import Collection, Iterable, Mapping
from html import escape

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_CUT = '<span style="opacity:.55">·</span>'

Mark = tuple[int, int, str, str]
"""A start, an end, a colour and a caption."""


def block(content: str, style: str = "") -> str:
    """Around finished HTML, so that a notebook takes no `$` in it for mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{content}</div>'


def facts(title: str, values: Mapping[str, object]) -> str:
    cells = (
        f'<tr><th>{escape(name)}</th><td style="text-align:left">{escape(str(value))}</td></tr>'
        for name, value in values.items()
    )
    return block(f"<b>{escape(title)}</b><table>{''.join(cells)}</table>")


def highlighted(text: str, marks: Iterable[Mark], cuts: Collection[int] = ()) -> str:
    """With a dot at each cut. A mark inside another nests; one that outlasts it is cut short."""

    def plain(start: int, end: int) -> str:
        if not cuts:
            return escape(text[start:end])
        return "".join(_CUT * (at in cuts) + escape(text[at]) for at in range(start, end))

    parts, done, opened = [], 0, list[tuple[int, str]]()
    for start, end, colour, caption in [
        *sorted(marks, key=lambda m: (m[0], -m[1])),
        (len(text), 0, "", ""),
    ]:
        while opened and opened[-1][0] <= start:
            last, label = opened.pop()
            parts += [plain(done, last), f" <small><b>{escape(label)}</b></small></mark>"]
            done = last
        parts.append(plain(done, min(start, len(text))))
        done = start
        if colour:
            opened.append((min(end, opened[-1][0] if opened else len(text)), caption))
            parts.append(f'<mark style="background:{colour}33;color:inherit;padding:0 .2em">')
    return "".join(parts)
