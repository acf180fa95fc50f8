"""The profiles: which systems a run compares, and with what settings."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spanlab.errors import SpanlabError, unknown
from spanlab.linking.base import Linker
from spanlab.taggers.base import Tagger

Settings = Mapping[str, Mapping[str, Any]]
"""Settings by the name of a tagger, a part, a system or a linker."""

_CONTENT = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
PROFILES = tuple(_CONTENT["profiles"])
BACKBONES: dict[str, str] = _CONTENT["backbones"]
_NAME = re.compile(r"[\w-]+")


def _shared_parts(tagger: str) -> dict[str, dict[str, Any]]:
    if tagger in ("dictionary", "bilstm-crf"):
        return {}
    backbones = {part: {"backbone": name} for part, name in BACKBONES.items()}
    return backbones | ({} if tagger == "transformer" else _CONTENT["parts"])


@dataclass(frozen=True)
class Profile:
    name: str
    corpus: str
    systems: list[str]
    ablations: list[str]
    tokenizers: list[str]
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
        added = [system for system in overrides if "--" in system and system not in listed]
        profile = cls(
            name, **content | {"systems": content["systems"] + added}, overrides=overrides
        )
        for system in overrides:
            build = profile.linker if system in Linker.registry else profile.tagger
            is_part = system in _shared_parts("recipe")
            build(f"recipe--{system}" if is_part else system)  # refuses a bad name or setting now
        return profile

    def tagger(self, system: str) -> Tagger:
        """The untrained tagger of a system: a tagger's name, then any parts, each after `--`.

        Settings apply in turn: the tagger's, each part's, and those for the name as far as it goes.
        """
        base, *parts = system.split("--")
        if base not in Tagger.registry:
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
            layers += map(self.overrides.get, names)
            is_begun = any(name.startswith(f"{so_far}--") for name in self.overrides)
            if all(layer is None for layer in layers) and not is_begun:
                own = [n for n in (*_CONTENT["variants"], *self.overrides) if n.startswith(base)]
                raise unknown(
                    "system", so_far, dict.fromkeys([*own, *(f"{base}--{p}" for p in shared)])
                )
            for layer in layers:
                settings |= layer or {}
        return Tagger.create(base, **settings)

    def linker(self, name: str) -> Linker:
        return Linker.create(name, **self.overrides.get(name, {}))
