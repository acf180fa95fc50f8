"""The system that `spanlab train` makes of its options."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from spanlab.components import Component
from spanlab.corpora.loading import load_corpus
from spanlab.errors import SpanlabError
from spanlab.impact.base import ImpactClassifier
from spanlab.linking.base import Linker
from spanlab.systems.system import System
from spanlab.taggers.base import Tagger


def trained_system(
    source: str | Path,
    tagger: str,
    linker: str | None = None,
    impact: str | None = None,
    *,
    settings: Mapping[str, Any],
    backbone: str | None = None,
    terminology: str | None = None,
    evidence: str | None = None,
    seed: int | None = None,
) -> System:
    """`settings` are the tagger's, but for those under `linker` and `impact`.

    Unless `impact` is "none", a system with a linker learns it wherever there is data to.
    """
    own = dict(settings)
    given = {kind: own.pop(kind, {}) for kind in (Linker.kind, ImpactClassifier.kind)}
    if not all(isinstance(values, Mapping) for values in given.values()):
        raise SpanlabError("Name a linker's setting as in -p linker.min_confidence 0.5.")
    given[Tagger.kind] = own
    parts: dict[str, Component] = {Tagger.kind: Tagger.create(tagger, **own)}
    if not cast(Tagger, parts[Tagger.kind]).can_save:
        raise SpanlabError(
            f"{tagger} cannot be saved as a model. Give it to `spanlab run --{tagger}`."
        )
    if linker:
        parts[Linker.kind] = Linker.create(linker, **given[Linker.kind])
    corpus = load_corpus(source)
    has_impact = linker and any(document.impact is not None for document in corpus.training)
    impact = impact or ("mentions" if evidence or has_impact else "none")
    if impact != "none":
        parts[ImpactClassifier.kind] = ImpactClassifier.create(impact, **given["impact"])
    if unused := [kind for kind, values in given.items() if values and kind not in parts]:
        raise SpanlabError(f"There are settings for {unused[0]}, but no --{unused[0]}. Add it.")

    def share(name: str, value: Any, takers: list[str]) -> None:
        for kind in takers:
            if name in parts[kind].settings and name not in given[kind]:
                parts[kind] = parts[kind].untrained(**{name: value})

    others = list(parts)[1:]
    if backbone:
        share("backbone", backbone, others)
        is_taken = any("backbone" in parts[kind].settings for kind in others)
        if not is_taken or {"backbone", "members"} & parts[Tagger.kind].settings.keys():
            parts[Tagger.kind] = Tagger.create(tagger, **own | {"backbone": backbone})
    if terminology and not any("terminology" in part.settings for part in parts.values()):
        raise SpanlabError("No part of this system uses a terminology. Add --linker retrieval.")
    if terminology:
        share("terminology", terminology, [Tagger.kind])
    if linker:  # clinical impact follows the linker, and so never downloads one for itself
        share("terminology", terminology or parts[Linker.kind].settings.get("terminology"), others)
    seeded: list[Any] = [p if seed is None else p.with_seed(seed) for p in parts.values()]
    return System(**dict(zip(parts, seeded, strict=True))).fit_loaded(corpus, source, evidence)
