"""The look that every figure shares."""

import io
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from spanlab.markup import COLOURS

# Markers repeat the cue of the colours.
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
_TAGGERS = ("transformer", "bilstm-crf", "dictionary")
# For labels in scripts that Matplotlib's own font lacks. It would warn of any that is not here.
_OTHER_FONTS = re.compile(
    r"Noto Sans( CJK \w+| Thai| Devanagari)?|Microsoft YaHei|Arial Unicode MS"
)
_FONTS = sorted({font.name for font in fontManager.ttflist if _OTHER_FONTS.fullmatch(font.name)})
_SETTINGS: Any = {
    "font.family": ["sans-serif", *_FONTS],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # TrueType, as journals ask
    "savefig.dpi": 200,
    "svg.hashsalt": "spanlab",  # the same table gives the same bytes
    "text.parse_math": False,  # a `$` in a label stays a `$`
}


class Plot(Figure):
    """A Matplotlib figure that keeps its look when saved, and shows itself in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(_SETTINGS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=110)
        return buffer.getvalue()


def series(names: Sequence[str], name: str) -> dict[str, Any]:
    """The look of one of a figure's series. The three taggers keep theirs in every figure."""
    if set(names) & set(_TAGGERS):
        names = [*_TAGGERS, *sorted(set(names) - set(_TAGGERS), reverse=True)]
    index = names.index(name)
    colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4.5}


@contextmanager
def canvas(
    table: pd.DataFrame, title: str, method: str, size: tuple[float, float]
) -> Iterator[Plot]:
    """Yield a plot to draw in, between a title and a note on the data and the method."""
    width, height = size
    source = str(table["note"].iloc[0]) if "note" in table else ""
    is_demo = source.startswith("DEMO")
    note = textwrap.fill(f"{source} {method}".strip(), int(width * 17))
    foot = 0.13 * note.count("\n") + 0.25
    with mpl.rc_context(_SETTINGS):
        plot = Plot(figsize=(width, height + foot))
        bottom = foot / (height + foot)
        plot.set_layout_engine("constrained", rect=(0, bottom, 1, 1 - bottom))
        heading = f"DEMO: {title}" if is_demo else title
        plot.suptitle(heading, x=0.01, ha="left", fontweight="bold", fontsize=10.5)
        colour = "#A33F00" if is_demo else "#555555"
        plot.text(0.01, 0.05 / (height + foot), note, fontsize=7.5, color=colour, va="bottom")
        yield plot
