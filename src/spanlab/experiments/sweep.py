"""Running notebooks at every point of a grid of parameters, and gathering one table."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spanlab import store
from spanlab.corpora.files import read_file
from spanlab.corpora.sheets import from_text
from spanlab.errors import SpanlabError, first_line, unknown
from spanlab.experiments.outputs import make_private, spare_the_record
from spanlab.experiments.runner import Run
from spanlab.machine import environment
from spanlab.parameters import nested
from spanlab.plots.tables import export
from spanlab.progress import say
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import interval
from spanlab.workers import Workers

MAX_POINTS = 1000
FOLD = "split.fold"
_MEASURES = ["precision", "recall", "f1"]


class Sweep(BaseModel):
    """`grid` and `parameters` take dotted names, and `corpus` and `profile` too."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    notebooks: list[str] = []
    profile: str | None = None
    corpus: str | None = None
    parameters: dict[str, Any] = {}
    grid: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]
    table: str | None = None

    @classmethod
    def read(cls, path: Path) -> "Sweep":
        import yaml

        try:
            content = yaml.safe_load(read_file(path, limit=2**20))
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            cause = getattr(error, "problem", None) or first_line(error)
            raise SpanlabError(
                f"{path}, line {mark.line + 1 if mark else 1}: not YAML ({cause}). Correct it."
            ) from error
        for key in content.keys() - cls.model_fields if isinstance(content, dict) else ():
            raise unknown(f"key in {path}", key, cls.model_fields)
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            raise SpanlabError(
                f"{path}: {' '.join(map(str, fault['loc'])) or 'its content'} is wrong "
                f"({fault['msg']}). A sweep has a grid, with a list of values for each name."
            ) from error

    def _runs(self, out: Path, workers: Workers) -> Iterator[tuple[dict[str, Any], Run]]:
        for number, values in enumerate(product(*self.grid.values()), 1):
            point = dict(zip(self.grid, values, strict=True))
            given = nested([*self.parameters.items(), *point.items()])
            options = {name: given.pop(name, getattr(self, name)) for name in ("profile", "corpus")}
            folder = out / f"{number:03}"
            yield (
                point,
                Run(self.notebooks, parameters=given, out=folder, workers=workers, **options),
            )

    def run(self, out: Path, *, fresh: bool = False, workers: Workers = None) -> pd.DataFrame:
        """Every point is checked before the first runs. Also writes the table, as `sweep`."""
        if (count := math.prod(map(len, self.grid.values()))) > MAX_POINTS:
            raise SpanlabError(f"The grid has {count:,} points. Keep it within {MAX_POINTS:,}.")
        spare_the_record(out, "", "")
        parts = []
        with environment(store.fresh_from_now() if fresh else {}):
            for _, run in self._runs(out, workers):
                run.check()
            make_private(out)
            for number, (point, run) in enumerate(self._runs(out, workers), 1):
                shown = {name: _cell(value) for name, value in point.items()}
                say(f"Point {number} of {count}: {shown}")
                run.execute()
                own = _named_table(run, self.table) if self.table else _scores(run)
                own = own.rename(columns={name: f"{name} of the row" for name in shown})
                parts.append(own.assign(**shown)[[*shown, *own]])
        table = pd.concat(parts, ignore_index=True)
        if FOLD in self.grid and not self.table:
            table = _with_summary(table, [name for name in self.grid if name != FOLD])
        export(table, out / "sweep")
        return table


def _cell(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _scores(run: Run) -> pd.DataFrame:
    """Strict scores of every result, with the codes for a linker's."""
    rows = []
    for result in run.results():
        gold = result.scored(run.study.corpus.evaluation)
        tally = score_entities(gold, result.predictions, codes="linker" in result.info)
        rows.append([result.name, *tally.scores(), *interval(tally)[1:]])
    if not rows:
        raise SpanlabError(
            "These notebooks score no system. Name a table to gather, under `table`."
        )
    return pd.DataFrame(rows, columns=["system", *_MEASURES, "low", "high"])


def _named_table(run: Run, name: str) -> pd.DataFrame:
    named = ((path.stem.rpartition("_"), path) for path in run.out.glob("tables/*.csv"))
    paths = {own: path for (corpus, _, own), path in named if corpus == run.study.corpus.name}
    if name not in paths:
        raise unknown("table", name, sorted(paths))
    table = pd.read_csv(paths[name], keep_default_na=False, na_values=[""])
    return table.map(lambda c: from_text(c) if isinstance(c, str) else c).rename(columns=from_text)


def _with_summary(table: pd.DataFrame, others: list[str]) -> pd.DataFrame:
    groups = table.groupby([*others, "system"], sort=False, as_index=False)[_MEASURES]
    summaries = (groups.mean().assign(**{FOLD: "mean"}), groups.std().assign(**{FOLD: "SD"}))
    return pd.concat([table, *summaries], ignore_index=True)
