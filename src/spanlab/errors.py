"""The one exception for faults that the user can fix, and wording shared by its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class SpanlabError(ValueError):
    """Bad input or settings. The message names the place, the cause and the fix."""


class Diverged(SpanlabError):
    """These settings gave no model, as when the loss is not a number."""


def unknown(kind: str, name: object, known: Iterable[str]) -> SpanlabError:
    """Build the error for a misspelt name, with the nearest known one."""
    names = list(known)
    nearest = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return SpanlabError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def first_line(error: BaseException) -> str:
    """The gist of a library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__
