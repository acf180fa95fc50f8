"""A benchmark's report as the tables and the answer of the speed notebook."""

from pathlib import Path

import pandas as pd

from spanlab import store
from spanlab.bench.suite import Report
from spanlab.bench.works import OURS
from spanlab.errors import SpanlabError
from spanlab.experiments.experiment import REFERENCE

_PEERS = ("tutorial", "careful", "cold")


def read_report(source: str | Path) -> Report:
    """The output of `spanlab bench --json`, or the recorded one for "reference"."""
    path = store.bundled(f"{REFERENCE}/bench/full.json") if source == "reference" else Path(source)
    if not path.is_file():
        raise SpanlabError(f"{path} is not a file. Give the output of `spanlab bench --json`.")
    return store.read_manifest(path, "benchmark")


def overview(report: Report) -> pd.DataFrame:
    columns = ["seconds", "f1", "peak_memory_mb", "ratio", "whole_ratio"]
    table = pd.DataFrame(report["rows"]).set_index(["work", "recipe"])[columns].astype(float)
    return table.round(3).astype(object).where(table.notna(), "")


def ratios(report: Report) -> pd.DataFrame:
    rows = [row for row in report["rows"] if row["recipe"] in _PEERS and row["ratio"]]
    return pd.DataFrame(
        [(f"{row['work']}: {row['recipe']}", row["ratio"]) for row in rows],
        columns=["peer", "value"],
    )


def speed_and_f1(report: Report) -> pd.DataFrame:
    """Every tagger, and the other ways of running two of them."""
    others = {"tagging": "transformer", "bilstm-tagging": "bilstm-crf"}
    characters, rows = report["data"]["tagged"]["characters"], []
    for row in report["rows"]:
        speed = characters / row["seconds"]
        if row["work"] == "taggers":
            rows.append((row["recipe"], OURS, speed, row["f1"]))
        elif row["work"] in others and row["recipe"] in ("exact", *_PEERS):
            rows.append((others[row["work"]], row["recipe"], speed, row["f1"]))
    rows.sort(key=lambda row: row[1] != OURS)
    return pd.DataFrame(rows, columns=["system", "recipe", "speed", "value"])


def answer(report: Report) -> list[str]:
    parts: dict[str, list[str]] = {}
    for row in report["rows"]:
        if row["recipe"] in _PEERS:
            peer = "the cold run" if row["recipe"] == "cold" else f"the {row['recipe']} recipe"
            verdict = (
                f"{row['ratio']:,.1f} times as fast as" if row["ratio"] else "short of the F1 of"
            )
            parts.setdefault(row["work"], []).append(f"{verdict} {peer}")
    return [f"{work.capitalize()}: spanlab is {', and '.join(own)}." for work, own in parts.items()]
