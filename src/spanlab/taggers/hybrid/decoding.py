"""From a chance for every phrase to mentions with calibrated confidences."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanlab.documents import Document, Mention
from spanlab.taggers.neural import Encoded
from spanlab.text.batches import Array

LEAST = 0.02
"""A phrase with a lower chance is no candidate."""
_NESTED = 0.85
_FEWEST = 20
"""Of right and of wrong candidates, to calibrate by."""


class Candidate(NamedTuple):
    mention: Mention
    chance: float
    alone: float
    """By the span head, in which overlapping phrases do not compete."""


def candidates(
    encoded: Encoded, outputs: Array, labels: Sequence[str], consistency: float
) -> list[Candidate]:
    """Each chance moves by `consistency` towards the mean of the same phrase in the text."""
    if not len(outputs):
        return []
    places, keys = np.argwhere(outputs[..., 0] >= LEAST).tolist(), encoded.inputs["key"]
    same = defaultdict(list)
    for first, extra in places:
        chance, alone, label = outputs[first, extra].tolist()
        bounds = int(encoded.words[first, 0]), int(encoded.words[first + extra, 1])
        found = Candidate(Mention(*bounds, labels[int(label)]), chance, alone)
        same[keys[first : first + extra + 1].tobytes(), label].append(found)
    return [
        own._replace(chance=own.chance + consistency * (mean - own.chance))
        for group in same.values()
        for mean in [sum(own.chance for own in group) / len(group)]
        for own in group
    ]


def chosen(found: Sequence[Candidate], *, nested: bool) -> list[Mention]:
    """The surest first. One that overlaps a surer one needs the span head to be sure of it.

    >>> long, short, rival = Mention(0, 9, "X"), Mention(0, 4, "X"), Mention(5, 9, "X")
    >>> found = [Candidate(long, 0.9, 0.9), Candidate(short, 0.5, 1), Candidate(rival, 0.3, 0.3)]
    >>> [[m[:2] for m in chosen(found, nested=nested)] for nested in (False, True)]
    [[(0, 9)], [(0, 4), (0, 9)]]
    """
    taken, kept = bytearray(max((own.mention.end for own in found), default=0)), []
    for mention, chance, alone in sorted(found, key=lambda own: (-own.chance, own.mention[:3])):
        is_free = not any(taken[mention.start : mention.end])
        if is_free or (nested and alone >= _NESTED):
            taken[mention.start : mention.end] = b"\1" * (mention.end - mention.start)
            kept.append(mention._replace(confidence=chance if is_free else (chance + alone) / 2))
    return sorted(kept, key=lambda mention: mention[:2])


def outcomes_of(
    gold: Sequence[Document], found: Sequence[Document]
) -> list[tuple[str, float, bool]]:
    """For each found mention: its document, its confidence, and whether it is right."""
    right = ({mention[:3] for mention in document.mentions} for document in gold)
    pairs = zip(found, right, strict=True)
    return [(d.id, m.confidence or 0, m[:3] in own) for d, own in pairs for m in d.mentions]


def _logits(chances: Sequence[float]) -> Array:
    safe = np.clip(chances, 1e-5, 1 - 1e-5)
    return np.asarray(np.log(safe / (1 - safe)))


def temperature_for(outcomes: Sequence[tuple[str, float, bool]]) -> float:
    """What to divide the log-odds by. An intercept would follow the held-out folds' accidents."""
    from sklearn.linear_model import LogisticRegression

    chances, right = [own[1] for own in outcomes], [own[2] for own in outcomes]
    if min(sum(right), len(right) - sum(right)) < _FEWEST:
        return 1.0
    model = LogisticRegression(fit_intercept=False).fit(_logits(chances)[:, None], right)
    return 1 / float(np.clip(model.coef_[0, 0], 0.25, 4))


def calibrated(mentions: Sequence[Mention], temperature: float) -> list[Mention]:
    odds = np.exp(_logits([mention.confidence or 0 for mention in mentions]) / temperature)
    shares = (odds / (1 + odds)).tolist()
    return [m._replace(confidence=own) for m, own in zip(mentions, shares, strict=True)]
