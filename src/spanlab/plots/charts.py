"""The kinds of chart. Each takes a table with `value`, and `low` and `high` if it has them."""

from collections.abc import Collection
from typing import Any

import pandas as pd
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from spanlab.plots.style import MARKERS, Plot, canvas, series

BOOTSTRAP = "Bars are 95% bootstrap intervals over documents."
_VALUE_LABEL: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "fontsize": 7.5,
    "bbox": {"facecolor": "white", "linewidth": 0, "pad": 0.5},
}
_BESIDE: dict[str, Any] = {"ha": "left", "va": "center"}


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
                    text = f"{place[0]:z.3f}".replace("-", "\u2212")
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
    joined: Collection[str] | None = None,
    method: str = BOOTSTRAP,
) -> Plot:
    """A line for each `hue` along the ordered values of `x`, with panels side by side.

    With `joined`, those hues are bare lines and the others bare dots.
    """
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
                if joined is not None:
                    look |= {"marker": ""} if group in joined else {"linestyle": ""}
                axes.plot(at, own["value"], linewidth=1.1, label=f"series {hues[group]}", **look)
                if "low" in own:
                    axes.vlines(at, own["low"], own["high"], color=look["color"], linewidth=1.3)
            shown = list(places)[:: 1 + len(places) // 21]
            ticks = [str(value) for value in shown]
            if len(panels) > 2 and len(shown) > 5:
                ticks = [tick.replace(" to ", "\nto\n") for tick in ticks]
            axes.set_xticks([places[value] for value in shown], ticks)
            axes.set(
                title=heading.format(name), xlabel=x.capitalize(), xlim=(-0.4, len(places) - 0.6)
            )
            axes.grid(axis="y")
        grid[0].set_ylabel(axis)
        _legend(plot, hues)
    return plot


def ratios(table: pd.DataFrame, *, title: str, axis: str, row: str, method: str) -> Plot:
    """A line from 1 to each row's value, on a logarithmic axis."""
    with canvas(table, title, method, (7.2, 1.15 + 0.27 * len(table))) as plot:
        axes, y = plot.subplots(), range(len(table))
        look = series([""], "")
        axes.hlines(y, 1, table["value"], color=look["color"], linewidth=1.3)
        axes.plot(table["value"], y, linestyle="", **look)
        for value, place in zip(table["value"], y, strict=True):
            text = f"{value:,.{0 if value >= 100 else 1}f}\u00d7"
            axes.annotate(text, (max(value, 1), place), (6, 0), **_VALUE_LABEL | _BESIDE)
        axes.axvline(1, color="#555555", linewidth=0.8)
        axes.set(xlabel=axis, ylabel=row.capitalize(), ylim=(len(table) - 0.5, -0.5))
        axes.set_yticks(y, table[row])
        _logarithmic(axes)
    return plot


def scatter(
    table: pd.DataFrame,
    *,
    title: str,
    axis: str,
    x: str,
    across: str,
    hue: str,
    shape: str,
    method: str,
) -> Plot:
    """Each row's value against a logarithmic `x`, with a colour and a marker for two columns."""
    hues, shapes = list(_order(table, hue)), _order(table, shape)
    with canvas(table, title, method, (7.2, 3.8)) as plot:
        axes = plot.subplots()
        for _, row in table.sort_values(
            hue, key=lambda c: c.map(hues.index), kind="stable"
        ).iterrows():
            look = series(hues, row[hue])
            look.update(marker=MARKERS[shapes[row[shape]]], markersize=6)
            is_plain = row[shape] == table[shape].iloc[0]
            label = row[hue] if is_plain else f"{row[hue]}, {row[shape]}"
            fill = "full" if is_plain else "none"
            axes.plot(row[x], row["value"], linestyle="", label=label, fillstyle=fill, **look)
        axes.set(xlabel=across, ylabel=axis)
        _logarithmic(axes)
        axes.grid(axis="y")
        plot.legend(loc="outside right center", handletextpad=0.4)
    return plot


def cloud(
    table: pd.DataFrame, *, title: str, axis: str, x: str, across: str, hue: str, method: str
) -> Plot:
    """A small mark for each of many rows."""
    hues = _order(table, hue)
    with canvas(table, title, method, (7.2, 3.8)) as plot:
        axes = plot.subplots()
        for group, own in _groups(table, hue):
            look = series(list(hues), group)
            look.update(markersize=3.5, alpha=0.7, linestyle="")
            axes.plot(own[x], own["value"], label=f"series {hues[group]}", **look)
        axes.set(xlabel=across, ylabel=axis)
        axes.grid()
        _legend(plot, hues)
    return plot


def _logarithmic(axes: Any) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(numticks=8))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(x=0.1)
    axes.grid(axis="x")


def _leading_number(band: Any) -> tuple[float, str]:
    """Orders bands such as `1`, `1 to 2` and `4+`, which a CSV file holds as mere text."""
    return float(str(band).split()[0].rstrip("+")), str(band)
