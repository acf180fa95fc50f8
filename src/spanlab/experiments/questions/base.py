"""What the questions' experiments share: studies of several corpora, and of fewer texts."""

from collections.abc import Sequence
from functools import cached_property

from spanlab.corpora.catalogue import CATALOGUE
from spanlab.corpora.loading import Source
from spanlab.experiments.experiment import recorded_taggers
from spanlab.experiments.papers.base import Planned
from spanlab.experiments.study import Study
from spanlab.results import Result


class Question(Planned):
    corpus = "livingner"

    def _study(self, corpus: Source, scored_texts: int | None = None) -> Study:
        profile, settings = self.study.profile.name, self._settings
        return Study(profile, corpus, settings=settings, scored_texts=scored_texts, **self._options)

    @cached_property
    def studies(self) -> dict[str, Study]:
        """All four public corpora for a study of LivingNER, and else the one corpus."""
        others = CATALOGUE if self.is_own_corpus and self.plan["all_corpora"] else ()
        own = {self.study.corpus.name: self.study}
        return own | {name: self._study(name) for name in others if name not in own}

    @cached_property
    def drawn(self) -> Study:
        """The study that scores the many runs of a large encoder, on a fixed draw of the texts."""
        return self._study(self.study.source, self.plan["scored_texts"])

    def recorded(self, study: Study) -> dict[str, Result]:
        """The corpus's recorded taggers, less any that read the gold."""
        found = recorded_taggers(study.corpus.name, study.corpus.evaluation)
        return {name: r for name, r in found.items() if not r.info["settings"].get("leak_gold")}

    def seeds_of(self, study: Study, system: str) -> Sequence[Result]:
        return list(study.tag(self.seeded(system)).values())
