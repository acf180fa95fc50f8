"""The experiments that answer the suite's two questions, and the leaderboard."""

from spanlab.experiments.papers.base import Planned
from spanlab.experiments.questions.interventions import Interventions
from spanlab.experiments.questions.leaderboard import Leaderboard
from spanlab.experiments.questions.two_scores import TwoScores

QUESTIONS: dict[str, type[Planned]] = {
    own.name: own for own in (TwoScores, Interventions, Leaderboard)
}
