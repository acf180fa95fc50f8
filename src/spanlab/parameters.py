"""Parameters as people type them: YAML values under dotted names."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from spanlab.errors import SpanlabError, first_line


def parsed(name: str, text: str) -> Any:
    """A value is YAML, so `[a, b]` is a list."""
    import yaml

    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SpanlabError(
            f"Cannot set {name} to {text!r} ({first_line(error)}). Give a number, a word, a list "
            "such as [a, b] or a mapping such as {a: 1}."
        ) from error


def nested(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A dotted name sets one key.

    >>> nested([("settings", {"svm": {"c": 1}}), ("settings.svm.seed", 2)])
    {'settings': {'svm': {'c': 1, 'seed': 2}}}
    """
    values: dict[str, Any] = {}
    for name, value in pairs:
        *parents, key = name.split(".")
        place = values
        for parent in parents:
            if not isinstance(place := place.setdefault(parent, {}), dict):
                raise SpanlabError(f"Cannot set {name}: {parent} has a value. Give each name once.")
        place[key] = deepcopy(value)
    return values
