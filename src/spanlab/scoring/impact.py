"""LivingNER's subtask 3: F1 of the "Yes" answers, for each axis of clinical impact."""

from collections.abc import Collection, Mapping

import numpy as np

from spanlab.documents import IMPACT_AXES, Impact, parse_codes
from spanlab.scoring.entities import has_valid_codes, require_shared_documents
from spanlab.scoring.tally import Tally


def score_impact(
    gold: Mapping[str, Impact],
    predicted: Mapping[str, Impact],
    *,
    codes: bool = False,
    valid_codes: Collection[str] | None = None,
) -> Tally:
    """The axes are the tally's labels. With `codes`, the whole set of evidence must match too.

    As in the official scorer, a "Yes" for a document that the gold lacks is a wrong prediction,
    and a document with a code outside `valid_codes` is dropped.
    """
    require_shared_documents(gold, predicted)
    documents = sorted({*gold, *predicted})
    counts = np.zeros((len(documents), len(IMPACT_AXES), 4))
    for row, name in enumerate(documents):
        ours, theirs = (_if_valid(side.get(name, {}), valid_codes) for side in (gold, predicted))
        for column, axis in enumerate(IMPACT_AXES):
            both = axis in ours and axis in theirs
            right = both and (not codes or set(ours[axis]) == set(theirs[axis]))
            counts[row, column] = right, axis in theirs, right, axis in ours
    return Tally(documents, IMPACT_AXES, counts)


def _if_valid(impact: Impact, valid_codes: Collection[str] | None) -> Impact:
    cited = parse_codes("|".join(code for evidence in impact.values() for code in evidence))
    return impact if has_valid_codes(cited, valid_codes) else {}
