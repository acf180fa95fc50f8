"""Verdicts, intervals over seeds, and the papers' plans."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from spanlab import SpanlabError, Study, store
from spanlab.analysis.claims import FAILS, HOLDS, UNTOLD, judge_difference, judge_level
from spanlab.experiments.papers import PAPERS
from spanlab.scoring.intervals import Interval, compare, mean_of, over_seeds
from spanlab.scoring.tally import Tally

RECORD = store.bundled("papermill_runs/reference")


@pytest.mark.parametrize(
    ("ours", "theirs", "seeds", "verdict"),
    [
        ((0.006, 0.002, 0.010), 0.005, 3, HOLDS),
        ((0.006, 0.002, 0.010), 0.005, 1, UNTOLD),
        ((0.02, 0.01, 0.03), 0.28, 1, FAILS),
        ((-0.03, -0.04, -0.02), -0.04, 1, HOLDS),
        ((0.03, 0.02, 0.04), -0.04, 1, FAILS),
        ((0.0, -0.01, 0.01), 0.005, 3, UNTOLD),
    ],
)
def test_a_verdict_needs_the_direction_and_half_the_size(ours, theirs, seeds, verdict):
    assert judge_difference(Interval(*ours), theirs, seeds) == verdict


def test_a_stand_in_that_falls_short_says_nothing_against_a_score():
    short = Interval(0.8, 0.79, 0.81)
    assert [judge_level(short, 0.9, is_faithful=own) for own in (False, True)] == [UNTOLD, FAILS]


def test_the_interval_over_seeds_is_the_bootstrap_s_and_student_s_together():
    def run(right):
        counts = np.stack([right, np.full(50, 10), right, np.full(50, 10)], axis=1)
        return Tally([str(name) for name in range(50)], ["X"], counts[:, None].astype(float))

    values = [0.6, 0.7, 0.9]
    theirs = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_of(values)[1:] == pytest.approx(theirs)
    even = [run(np.full(50, 10 * value)) for value in values]  # no document differs from another
    assert over_seeds(even) == pytest.approx(mean_of(values))
    first, second = map(run, np.random.default_rng(0).integers(11, size=(2, 50)))
    assert over_seeds([first] * 3, [second] * 3) == pytest.approx(compare(first, second).difference)


@pytest.mark.parametrize("name", PAPERS)
def test_the_gpu_profile_names_real_systems_with_the_paper_s_backbones(name, monkeypatch):
    monkeypatch.setattr(Study, "check", lambda *_: None)
    paper = PAPERS[name]("gpu", "demo")
    taggers = [paper.study.profile.tagger(system) for system in paper.systems()]
    if name == "linkers":
        taggers.append(paper.study.profile.linker("transformer--adapted"))
    used = {
        Path(own.get("backbone", "")).name
        for tagger in taggers
        for own in tagger.settings.get("members", [tagger.settings])
    }
    assert (
        used
        >= {
            "vaca-serrano": {
                "bert-base-spanish-wwm-cased",
                "bertin-roberta-base-spanish",
                "roberta-base-bne",
                "roberta-large-bne",
                "roberta-base-biomedical-es",
                "roberta-base-biomedical-clinical-es",
            },
            "partner": {"bert-base-multilingual-cased"},
            "ku-ed": {"bsc-bio-es"},
            "linkers": {"roberta-large-bne"},
        }[name]
    )


@pytest.mark.parametrize(
    ("plan", "message"),
    [({"seed": 2}, "Did you mean 'seeds'"), ({"seeds": 0}, "cannot be 0"), (3, "cannot be 3")],
)
def test_a_bad_plan_is_refused(plan, message):
    with pytest.raises(SpanlabError, match=message):
        PAPERS["partner"](plan=plan)


@pytest.mark.parametrize("name", PAPERS)
def test_the_docs_state_the_recorded_claims(name):
    (path,) = RECORD.glob(f"claims/*_{name}.json")
    rows = store.bundled("docs/papers.md").read_text("utf-8").replace("\u2212", "-").splitlines()
    for claim in json.loads(path.read_text("utf-8")):
        assert any(all(cell in row for cell in claim.values()) for row in rows), claim
