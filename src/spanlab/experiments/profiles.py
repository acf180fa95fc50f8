"""The profiles: which systems a run compares, and with what settings."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spanlab.errors import SpanlabError, unknown
from spanlab.linking.base import Linker
from spanlab.taggers.base import READY_MADE, Tagger

Settings = Mapping[str, Mapping[str, Any]]
"""Settings by the name of a tagger, a part or a system; or by `+` and a linker's name."""

_CONTENT = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
PROFILES = tuple(_CONTENT["profiles"])
BACKBONES: dict[str, str] = _CONTENT["backbones"]
LEAK = "leak"
_NAME = re.compile(r"\+?[\w-]+")


def _is_linker(key: str) -> bool:
    """The `+` may be left out where no tagger has the same name."""
    base = key.split("--")[0]
    return key.startswith("+") or (not Tagger.knows(base) and Linker.knows(base))


def _shared_parts(tagger: str) -> dict[str, dict[str, Any]]:
    if tagger in ("dictionary", "bilstm-crf", *READY_MADE):
        return {}
    backbones = {part: {"backbone": name} for part, name in BACKBONES.items()}
    return backbones | ({} if tagger in ("transformer", "best", "fast") else _CONTENT["parts"])


@dataclass(frozen=True)
class Profile:
    name: str
    corpus: str
    systems: list[str]
    ablations: list[str]
    tokenizers: list[str]
    linkers: list[str]
    terminology: str
    settings: Settings = field(default_factory=dict)
    overrides: Settings = field(default_factory=dict)

    @classmethod
    def named(cls, name: str, overrides: Settings | None = None) -> "Profile":
        """A profile with a user's settings on top. A variant that they define joins its systems."""
        if name not in PROFILES:
            raise unknown("profile", name, PROFILES)
        overrides = overrides or {}
        if not isinstance(overrides, Mapping) or not all(
            isinstance(own, Mapping) and _NAME.fullmatch(str(key)) for key, own in overrides.items()
        ):
            raise SpanlabError(
                f"settings cannot be {overrides!r}. Give them by system, whose name is letters, "
                "digits and hyphens: {transformer: {epochs: 2}}."
            )
        content = _CONTENT["profiles"][name]
        listed = [*content["systems"], *content["ablations"]]
        overrides = {
            f"+{key.lstrip('+')}" if _is_linker(key) else key: own for key, own in overrides.items()
        }
        listed += [f"+{linker}" for linker in content["linkers"]]
        added = [
            key for key in overrides if ("--" in key or key in READY_MADE) and key not in listed
        ]
        lists = {
            "systems": content["systems"] + [key for key in added if not _is_linker(key)],
            "linkers": content["linkers"] + [key[1:] for key in added if _is_linker(key)],
        }
        profile = cls(name, **content | lists, overrides=overrides)
        for key in overrides:  # a bad name or setting is refused now
            if _is_linker(key):
                profile.linker(key[1:])
            else:
                profile.tagger(f"recipe--{key}" if key in _shared_parts("recipe") else key)
        return profile

    @property
    def ready_made(self) -> list[str]:
        """The systems that stand for other people's models and predictions."""
        return [system for system in self.systems if system.split("--")[0] in READY_MADE]

    def tagger(self, system: str) -> Tagger:
        """The untrained tagger of a system: a tagger's name, then any parts, each after `--`.

        Settings apply in turn: the tagger's, each part's, and those for the name as far as it goes.
        """
        base, *parts = system.split("--")
        if not Tagger.knows(base):
            raise unknown("system", system, [*Tagger.registry, *_CONTENT["variants"]])
        shared = _shared_parts(base)
        settings = {**self.settings.get(base, {}), **self.overrides.get(base, {})}
        for count, part in enumerate(parts, 1):
            so_far = "--".join([base, *parts[:count]])
            names = dict.fromkeys([f"{base}--{part}", so_far])
            layers = [_CONTENT["variants"].get(name) for name in names]
            if seed := re.fullmatch(r"seed(\d+)", part):
                layers = [{"seed": int(seed[1])}]
            elif part in shared:
                layers = [shared[part], self.settings.get(part), *layers, self.overrides.get(part)]
            layers += [own.get(name) for own in (self.settings, self.overrides) for name in names]
            is_begun = any(name.startswith(f"{so_far}--") for name in self.overrides)
            if all(layer is None for layer in layers) and not is_begun:
                own = [n for n in (*_CONTENT["variants"], *self.overrides) if n.startswith(base)]
                raise unknown(
                    "system", so_far, dict.fromkeys([*own, *(f"{base}--{p}" for p in shared)])
                )
            for layer in layers:
                settings |= layer or {}
        return Tagger.create(base, **settings)

    def linker(self, name: str, terminology: str | None = None) -> Linker:
        """A linker's name, then any parts. `leak` changes its data, not its settings."""
        base, *parts = name.split("--")
        settings = {**self.settings.get(f"+{base}", {}), **self.overrides.get(f"+{base}", {})}
        for part in parts:
            key = f"+{base}--{part}"
            layers = [own.get(key) for own in (_CONTENT["variants"], self.settings, self.overrides)]
            if part != LEAK and all(layer is None for layer in layers):
                known = [
                    own[1:] for own in (*_CONTENT["variants"], *self.overrides) if own[0] == "+"
                ]
                raise unknown("linker", key[1:], dict.fromkeys([*Linker.registry, *known]))
            for layer in layers:
                settings |= layer or {}
        linker = Linker.create(base, **settings)
        is_left_open = "terminology" in linker.settings.keys() - settings.keys()
        return linker.untrained(terminology=terminology) if terminology and is_left_open else linker
