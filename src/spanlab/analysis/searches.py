"""Tables from a stored search."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

Study = Mapping[str, Any]


def ranked(study: Study) -> pd.DataFrame:
    """A row for each trial, best first."""
    rows = [
        {"trial": t["number"], **t["settings"], "state": t["state"], "F1": round(t["value"], 4)}
        for t in study["trials"]
    ]
    return pd.DataFrame(rows).sort_values("F1", ascending=False, kind="stable").set_index("trial")


def history(studies: Mapping[str, Study]) -> pd.DataFrame:
    """Each trial's score by how it was chosen and how it ended, and the best so far."""
    rows = []
    for system, study in studies.items():
        best = 0.0
        for trial in study["trials"]:
            number, best = trial["number"], max(best, trial["value"])
            source = "random" if number < (study["startup"] or 0) else "chosen"
            kind = source if trial["state"] == "complete" else trial["state"]
            rows += [(system, number + 1, "best so far", best)]
            rows += [(system, number + 1, kind, trial["value"])]
    return pd.DataFrame(rows, columns=["search", "trial", "trials", "value"])


def outcome(study: Study) -> str:
    trials = study["trials"]
    first = max(t["value"] for t in trials[: study["startup"] or None])
    pruned = sum(t["state"] == "pruned" for t in trials)
    return (
        f"tuning F1 {max(t['value'] for t in trials):.3f} in {len(trials)} trials "
        f"({pruned} pruned); {first:.3f} in the random ones"
    )
