"""The experiments that answer the suite's two questions."""

from spanlab.experiments.papers.base import Planned
from spanlab.experiments.questions.interventions import Interventions
from spanlab.experiments.questions.two_scores import TwoScores

QUESTIONS: dict[str, type[Planned]] = {own.name: own for own in (TwoScores, Interventions)}
