"""The clinical-impact notebook's data and scores, from whatever labels are at hand."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from spanlab.analysis import impact
from spanlab.analysis.impact import Unit, Units
from spanlab.analysis.linking import open_labels
from spanlab.analysis.mentions import pick, wide
from spanlab.corpora.evidence import EVIDENCE, evidence_folder, read_evidence
from spanlab.documents import IMPACT_AXES, Document
from spanlab.experiments.study import Study
from spanlab.impact.base import ImpactClassifier
from spanlab.impact.mentions import MentionImpact, examples_of
from spanlab.impact.sentences import judged, overlaps
from spanlab.scoring.impact import score_impact
from spanlab.scoring.intervals import interval
from spanlab.systems.system import System


class ImpactStudy:
    """`evidence` is a folder of IOB2 sentences. For LivingNER, it is looked for by its name."""

    def __init__(
        self,
        study: Study,
        evidence: str | None = None,
        tagger: str = "dictionary",
        linker: str = "retrieval",
    ) -> None:
        self.study, self._names = study, (tagger, linker)
        is_at_hand = study.corpus.name == "livingner" and evidence_folder(EVIDENCE)
        self.evidence = evidence or (EVIDENCE if is_at_hand else None)
        self._sentences = read_evidence(self.evidence) if self.evidence else {}
        self._terminology = study.linker(linker).settings.get("terminology")

    @cached_property
    def _system(self) -> System:
        return System(self.study.model(self._names[0]), self.study.trained_linker(self._names[1]))

    @cached_property
    def units(self) -> Units:
        """Sentences with a tagger's mentions, or else the training cases with their own."""
        labels = open_labels(self.study.corpus)

        def open_only(document: Document) -> Document:
            return document.with_mentions(m for m in document.mentions if m.label in labels)

        if not self._sentences:
            cases = (open_only(d) for d in self.study.corpus.training if d.impact is not None)
            each = [examples_of([case]) for case in cases]
            return {axis: [Unit(own[axis]) for own in each] for axis in IMPACT_AXES if each}
        units = {}
        for axis, gold in self._sentences.items():
            tagged = map(open_only, self._system.coded([s.with_mentions(()) for s in gold]))
            units[axis] = [
                Unit(judged(own, found), sum(not overlaps(m, found) for m in own.mentions))
                for own, found in zip(gold, tagged, strict=True)
            ]
        return units

    @property
    def scope(self) -> str:
        if not self.evidence:
            return f"{self.study.scope} Cross-validation is on the training texts."
        return (
            f"{'DEMO. ' * self.study.is_demo}Sentences from cases with a finding, with the "
            f"mentions and codes of {' and '.join(self._names)}."
        )

    @cached_property
    def by_mention(self) -> pd.DataFrame:
        if not self.units:
            return pd.DataFrame()
        return impact.cross_validation(self.units, MentionImpact(terminology=self._terminology))

    def table(self) -> pd.DataFrame:
        """The figure's numbers, and the paired lead of ours on the words alone."""
        if (table := self.by_mention).empty:
            return table
        rows = ["held out", "axis"]
        leads = table[table["method"] == impact.OURS].set_index(rows)["lead"]
        return wide(table, rows, "method").assign(lead=leads)

    def by_document(self, classifiers: Mapping[str, Mapping[str, Any] | None]) -> pd.DataFrame:
        """The official scores from raw text, if the corpus has its subtask 3 labels."""
        corpus, rows = self.study.corpus, {}
        gold = {d.id: d.impact for d in corpus.evaluation if d.impact is not None}
        for name, settings in classifiers.items() if gold else ():
            defaults = {"terminology": self._terminology} if name == "mentions" else {}
            model = ImpactClassifier.create(name, **defaults | dict(settings or {}))
            model.fit(corpus.training, (), self.study.pool.texts if model.uses_unlabelled else ())
            coded = self._system.coded([d for d in corpus.evaluation if d.id in gold])
            found = {document.id: document.impact or {} for document in model.predict(coded)}
            for codes in (False, True):
                tally = score_impact(gold, found, codes=codes)
                scores = {axis: str(interval(tally.only(axis))) for axis in IMPACT_AXES}
                rows[name, "with codes" if codes else "answers"] = scores
        return pd.DataFrame(rows).T

    def answer(self) -> list[str]:
        lines, table, corpus = [], self.by_mention, self.study.corpus
        for by, meaning in (("texts", "new texts"), ("codes", "codes never seen as examples")):
            where = {"held out": by, "axis": impact.POOLED}
            if len(table):
                own = table[(table["held out"] == by) & (table["axis"] == impact.POOLED)]
                lines.append(
                    f"For {meaning}, F1 by mention is {pick(table, method=impact.OURS, **where)} "
                    f"in context, and {pick(table, method=impact.WORDS, **where)} from the "
                    f"mention's words only: a lead of {own['lead'].iloc[-1]}."
                )
        if len(table):
            lines.append(f"Citing every mention, as the paper does, scores {pick(table, **where)}.")
        if not any(document.impact is not None for document in corpus.evaluation):
            lines.append(
                "The official score by document is not measured here: it needs subtask 3's tables."
            )
        scored = {document.id for document in corpus.evaluation}
        if flagged := len(scored & {name for name, _, _ in corpus.nosocomial}):
            accuracy, _, official = impact.always_no(flagged, len(scored)).values()
            lines.append(
                f"{flagged} of the {len(scored):,} evaluation cases have a mention flagged as "
                f'nosocomial. Always answering "No" has an accuracy of {accuracy:.3f} there, and '
                f"an official F1 of {official:.0f}."
            )
        return [
            *lines,
            "Rare findings and a metric that counts both answers are one possible cause of the "
            "paper's .99 in validation and 0 in the test. They are not a known one.",
        ]
