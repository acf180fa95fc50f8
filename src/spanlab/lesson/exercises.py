"""The checks of the lesson's exercises. Each works its answer out from the material."""

from collections.abc import Callable
from math import isclose
from typing import Any

from spanlab.analysis.mentions import pick
from spanlab.errors import SpanlabError, unknown
from spanlab.lesson.material import pieces, table
from spanlab.lesson.toys import Flipper
from spanlab.plots.markup import Prose
from spanlab.text.words import words


def _near(answer: Any, expected: float) -> bool:
    return isclose(answer, expected, abs_tol=0.0051)


def _domain_word(word: str) -> bool:
    return len(pieces(word, "clinical")) == 1 and len(pieces(word, "everyday")) >= 4


def _worst_flip(word: str) -> bool:
    toy = Flipper(word)
    lowest = min(toy.scores([at])["entity F1"] for at in range(len(words(toy.text))))
    return toy.scores()["entity F1"] == lowest


def _f1(function: Callable[[int, int, int], float]) -> bool:
    cases = ((1, 2, 2), (3, 4, 9), (5, 5, 5), (0, 3, 2), (0, 0, 4))
    return all(_near(function(*counts), 2 * counts[0] / sum(counts[1:])) for counts in cases)


def _squeeze(measure: str) -> bool:
    scores = (
        table("token-entity").query("measure.str.startswith('Words')").groupby("measure")["value"]
    )
    return bool(measure == (scores.max() - scores.min()).idxmin())


def _adjustment(answer: tuple[float, float]) -> bool:
    own = table("fragmentation-recall").query("system == 'transformer'")
    own = own.assign(
        found=own["value"] * own["n"], fine=own["pieces per word"].isin(["2 to 3", "3+"])
    )
    totals = own.groupby(["mentions", "fine"])[["found", "n"]].sum()
    recall = totals["found"] / totals["n"]
    expected = (recall[group, True] - recall[group, False] for group in ("all", "unseen"))
    return all(_near(*pair) for pair in zip(answer, expected, strict=True))


def _ruled_out(answer: float) -> bool:
    where = {"intervention": "3. clinical vocabulary, long pretraining", "decoding": "majority"}
    effect = pick(table("interventions"), **where)
    return effect is not None and _near(answer, effect.high)


_CHECKS: dict[int, tuple[Callable[[Any], bool], str]] = {
    1: (_domain_word, "Try words of the clinic, such as those for a fever or a culture."),
    2: (_worst_flip, "Can one flip lose a right mention and also make two wrong ones?"),
    3: (_f1, "F1 is twice the right ones, over the predicted and the gold together. Mind 0 right."),
    4: (
        _squeeze,
        "Take each measure's highest value less its lowest. Give the name as it is there.",
    ),
    5: (lambda answer: _near(answer, 0.95**8), "All eight must be right: multiply the chances."),
    6: (_adjustment, "Weigh each band's recall by its n, and take fine less coarse."),
    7: (_ruled_out, "The upper end of the interval is the largest gain that the data allow."),
}


def check(number: int, answer: Any) -> Prose:
    """Say whether an answer is right and, if not, give a hint. None is no answer yet."""
    if number not in _CHECKS:
        raise unknown("exercise", number, map(str, _CHECKS))
    is_right, hint = _CHECKS[number]
    if answer is None:
        return Prose([f"Exercise {number}: not answered yet."])
    try:
        verdict = "right." if is_right(answer) else f"not yet. {hint}"
    except (SpanlabError, TypeError, ValueError, ZeroDivisionError) as error:
        verdict = f"not yet ({error}). {hint}"
    return Prose([f"Exercise {number}: {verdict}"])
