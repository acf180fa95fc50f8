"""The two kinds of chart. Both take a table with `value`, and `low` and `high` if it has them."""

from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from spanlab.plots.style import Plot, canvas, series

BOOTSTRAP = "Bars are 95% bootstrap intervals over documents."
_VALUE_LABEL: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "fontsize": 7.5,
    "bbox": {"facecolor": "white", "linewidth": 0, "pad": 0.5},
}


def _groups(table: pd.DataFrame, column: str | None) -> list[Any]:
    return list(table.groupby(column, sort=False, observed=True)) if column else [("", table)]


def _order(table: pd.DataFrame, column: str | None) -> dict[Any, int]:
    return {name: index for index, (name, _) in enumerate(_groups(table, column))}


def _legend(plot: Plot, hues: dict[Any, int]) -> None:
    handles = {}
    for axes in plot.axes:
        handles.update({label: handle for handle, label in zip(*axes.get_legend_handles_labels())})  # noqa: B905
    if len(hues) > 1:
        labels = [str(hue) for hue in hues]
        ordered = [handles[f"series {index}"] for index in hues.values()]
        plot.legend(ordered, labels, loc="outside right center", handletextpad=0.4)


def dots(
    table: pd.DataFrame,
    *,
    title: str,
    axis: str,
    row: str,
    panel: str | None = None,
    heading: str = "{}",
    hue: str | None = None,
    reference: float | None = None,
    method: str = BOOTSTRAP,
) -> Plot:
    """A dot and its interval for each row, with panels side by side."""
    rows, hues, panels = _order(table, row), _order(table, hue), _groups(table, panel)
    height = 1.15 + len(rows) * max(0.36, 0.09 * len(hues) + 0.14)
    top = -0.7 if len(hues) == 1 else -0.5  # a lone series has its values written above it
    with canvas(table, title, method, (max(7.2, 2.4 * len(panels) + 2), height)) as plot:
        grid = plot.subplots(1, len(panels), sharey=True, sharex=True, squeeze=False)[0]
        for axes, (name, part) in zip(grid, panels, strict=True):
            for group, own in _groups(part, hue):
                shift = (hues[group] - (len(hues) - 1) / 2) * 0.84 / len(hues)
                y, look = [rows[key] + shift for key in own[row]], series(list(hues), group)
                axes.hlines(y, own["low"], own["high"], color=look["color"], linewidth=1.3)
                axes.plot(own["value"], y, linestyle="", label=f"series {hues[group]}", **look)
                for place in zip(own["value"], y, strict=True) if len(hues) == 1 else ():
                    text = f"{place[0]:.3f}".replace("-", "\u2212")
                    axes.annotate(text, place, (0, 6), **_VALUE_LABEL)
            if reference is not None:
                axes.axvline(reference, color="#555555", linewidth=0.8)
            axes.set(title=heading.format(name), xlabel=axis, ylim=(len(rows) - 0.5, top))
            axes.set_yticks(list(rows.values()), list(map(str, rows)))
            axes.xaxis.set_major_locator(
                MaxNLocator(6 if len(panels) > 1 else 8, steps=[1, 2, 5, 10])
            )
            axes.margins(x=0.1)
            axes.grid(axis="x" if len(hues) > 1 else "both")
            for index in range(0, len(rows), 2) if len(hues) > 1 else ():
                axes.axhspan(index - 0.5, index + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
        grid[0].set_ylabel(row.capitalize())
        _legend(plot, hues)
    return plot


def curves(
    table: pd.DataFrame,
    *,
    title: str,
    axis: str,
    x: str,
    hue: str,
    panel: str | None = None,
    heading: str = "{}",
    method: str = BOOTSTRAP,
) -> Plot:
    """A line for each `hue` along the ordered values of `x`, with panels side by side."""
    places = {
        value: index for index, value in enumerate(sorted(set(table[x]), key=_leading_number))
    }
    hues, panels = _order(table, hue), _groups(table, panel)
    with canvas(table, title, method, (max(7.2, 2.6 * len(panels) + 1.8), 3.1)) as plot:
        grid = plot.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (name, part) in zip(grid, panels, strict=True):
            for group, own in _groups(part, hue):
                shift = (hues[group] - (len(hues) - 1) / 2) * 0.08 * ("low" in own)
                own = own.sort_values(x, key=lambda values: values.map(places).astype(int))
                at, look = [places[value] + shift for value in own[x]], series(list(hues), group)
                axes.plot(at, own["value"], linewidth=1.1, label=f"series {hues[group]}", **look)
                if "low" in own:
                    axes.vlines(at, own["low"], own["high"], color=look["color"], linewidth=1.3)
            shown = list(places)[:: 1 + len(places) // 21]
            axes.set_xticks([places[value] for value in shown], list(map(str, shown)))
            axes.set(
                title=heading.format(name), xlabel=x.capitalize(), xlim=(-0.4, len(places) - 0.6)
            )
            axes.grid(axis="y")
        grid[0].set_ylabel(axis)
        _legend(plot, hues)
    return plot


def _leading_number(band: Any) -> tuple[float, str]:
    """Orders bands such as `1`, `1 to 2` and `4+`, which a CSV file holds as mere text."""
    return float(str(band).split()[0].rstrip("+")), str(band)
