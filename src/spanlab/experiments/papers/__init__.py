"""The three papers' experiments: which systems each needs, its tables, and its claims."""

from spanlab.experiments.papers.base import Paper
from spanlab.experiments.papers.ku_ed import KuEd
from spanlab.experiments.papers.linkers import PaperLinkers
from spanlab.experiments.papers.partner import Partner
from spanlab.experiments.papers.vaca_serrano import VacaSerrano

PAPERS: dict[str, type[Paper]] = {
    paper.name: paper for paper in (VacaSerrano, Partner, KuEd, PaperLinkers)
}
