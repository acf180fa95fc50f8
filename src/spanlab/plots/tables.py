"""A table as CSV, Markdown and LaTeX. Whatever its cells hold stays text."""

import re
from pathlib import Path

import pandas as pd

from spanlab import store
from spanlab.corpora.sheets import as_text

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # after a row's end they would be its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\u2212": "$-$"}
)
_MARKDOWN = re.compile(r"[\\`*_|<>&$~]|\](?=[(\[])")
_MOST_DECIMALS = 4


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """With one row of headers, and any index of names as columns."""
    headers = [", ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in table.columns]
    table = table.set_axis(headers, axis="columns")
    if table.index.names == [None] and pd.api.types.is_integer_dtype(table.index):
        return table
    return table.reset_index(names=[n or "" for n in table.index.names], allow_duplicates=True)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with store.atomic(path) as draft:
        table.map(as_text).rename(columns=as_text).to_csv(draft, index=False, lineterminator="\n")


def _cells(column: pd.Series) -> list[str]:
    """A column that was rounded keeps its decimals, and any other gets three."""
    if pd.api.types.is_float_dtype(column):
        exact = (n for n in range(_MOST_DECIMALS + 1) if column.round(n).equals(column))
        column = column.map(f"{{:.{next(exact, 3)}f}}".format, na_action="ignore")
    return [" ".join(str(cell).split()) for cell in column.astype(object).fillna("")]


def _laid_out(table: pd.DataFrame) -> tuple[list[list[str]], list[bool]]:
    """The rows, headers first, and which columns are numbers."""
    columns = [[" ".join(str(name).split()), *_cells(own)] for name, own in table.items()]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return rows, list(map(pd.api.types.is_numeric_dtype, table.dtypes))


def as_markdown(table: pd.DataFrame) -> str:
    rows, are_numbers = _laid_out(table)
    rows = [[_MARKDOWN.sub(r"\\\g<0>", cell) for cell in row] for row in rows]
    rows.insert(1, ["---:" if is_number else "---" for is_number in are_numbers])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(table: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    rows, are_numbers = _laid_out(table)
    head, *body = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in rows)
    opening = f"\\begin{{tabular}}{{{''.join('lr'[own] for own in are_numbers)}}}"
    lines = [opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def export(table: pd.DataFrame, stem: Path) -> None:
    """Write `.csv`, `.md` and `.tex`."""
    table = flat(table)
    write_csv(table, stem.with_name(f"{stem.name}.csv"))
    for suffix, written in (("md", as_markdown), ("tex", as_latex)):
        with store.atomic(stem.with_name(f"{stem.name}.{suffix}")) as draft:
            draft.write_text(written(table), "utf-8")
