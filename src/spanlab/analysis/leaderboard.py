"""Systems side by side: their scores and costs, and what their confidences are worth."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from spanlab.analysis.mentions import Results, calibration, outcomes, pick, rates
from spanlab.documents import Annotations, Corpus, Document
from spanlab.results import Result
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, compare, interval

_BANDS = (0, 0.2, 0.4, 0.6, 0.8, 0.95, 1)
_THRESHOLDS = (0.05, 0.2, 0.45, 0.7, 0.9, 0.99)
Found = Annotations | Sequence[Document]


def standings(corpus: Corpus, results: Results) -> pd.DataFrame:
    """A row for each system, the best first."""
    recall = rates(outcomes(corpus, results), ["system", "mentions"], "found")
    rows = []
    for name, result in results.items():
        info, hardware = result.info, result.info["hardware"]
        device = hardware.get("device", "cpu")
        if device == "cpu" and "threads" in hardware:
            device = f"{hardware['threads']} thread(s){', bfloat16' * hardware['bfloat16']}"
        rows.append(
            {
                "system": name,
                **interval(score_entities(corpus.evaluation, result.predictions))._asdict(),
                **{
                    f"{kind} recall": str(pick(recall, system=name, mentions=kind) or "")
                    for kind in ("seen", "unseen")
                },
                "training texts": len(info["training_documents"]),
                "training minutes": round(info["training_seconds"] / 60, 1),
                "texts a second": round(
                    len(corpus.evaluation) / max(info["prediction_seconds"], 0.1), 1
                ),
                "on": device,
            }
        )
    return pd.DataFrame(rows).sort_values("value", ascending=False, kind="stable")


def paired(
    gold: Sequence[Document], pairs: Mapping[str, tuple[Found, Found]], *, codes: bool = False
) -> pd.DataFrame:
    """For each named pair: both F1s, the first less the second with its interval, and p."""
    rows = []
    for name, pair in pairs.items():
        first, second = (score_entities(gold, own, codes=codes) for own in pair)
        difference, p_value = compare(first, second)
        rows.append([name, first.scores().f1, second.scores().f1, *difference, p_value])
    return pd.DataFrame(rows, columns=["comparison", "first", "second", *Interval._fields, "p"])


def reliability(result: Result) -> pd.DataFrame:
    """By band of confidence, the share of the candidates that are right, and their mean."""
    table = result.table("candidates")
    return pd.DataFrame() if table is None else calibration(table, [], "right", _BANDS)


def thresholds(gold: Sequence[Document], result: Result) -> pd.DataFrame:
    """Precision, recall and F1 if `min_confidence` were another."""
    table, rows = result.table("candidates"), []
    total = sum(len({mention[:3] for mention in document.mentions}) for document in gold)
    for least in _THRESHOLDS if table is not None else ():
        kept = table[table["confidence"] >= least]["right"]  # type: ignore[index]
        right = kept.sum()
        precision = right / len(kept) if len(kept) else np.nan
        rows.append([least, precision, right / total, 2 * right / (total + len(kept))])
    return pd.DataFrame(rows, columns=["min_confidence", "precision", "recall", "F1"])
