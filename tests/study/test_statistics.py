import numpy as np
import pytest
from scipy import stats

from study.report.statistics import Comparison, Estimate, holm


def test_intervals_and_p_values_are_scipys():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 7))
    comparison, expected = (
        Comparison.paired(dict(enumerate(ours)), dict(enumerate(theirs))),
        stats.ttest_rel(ours, theirs),
    )
    mean, margin = comparison.difference.mean, comparison.difference.margin
    assert comparison.p_value == pytest.approx(expected.pvalue)
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected.confidence_interval()))


def test_holms_steps():
    family = {name: Comparison(Estimate(5, -1, 1, 1), p) for name, p in zip("abcde", [0.04, 0.01, 0.03, 0.005, None])}
    corrected = holm(family)
    assert [corrected[name].p_holm for name in "abcd"] == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert [c.verdict for c in corrected.values()][:2] == ["not resolved at 5 seeds", "worse"]


def test_one_seed_or_equal_differences_claim_nothing():
    assert Estimate.of([0.5]).margin is None
    one, tied = Comparison.paired({0: 0.9}, {0: 0.1}), Comparison.paired({0: 0.6, 1: 0.7}, {0: 0.5, 1: 0.6})
    assert [c.verdict for c in holm({"one": one, "tied": tied}).values()] == [
        "not resolved at 1 seed",
        "not resolved at 2 seeds",
    ]


@pytest.mark.parametrize(("effect", "low", "high"), [(0, 0, 0.065), (0.05, 0.95, 1)])
def test_no_effect_is_seldom_reported_and_a_planted_one_is_found(effect, low, high):
    rng, reported = np.random.default_rng(0), []
    for _ in range(1000):
        # A seed's split moves all configurations together, and accuracies are multiples of 1/500.
        scores = np.round(500 * (0.8 + rng.normal(0, 0.03, 5) + rng.normal(0, 0.005, (9, 5)))) / 500
        scores[1] += effect
        family = holm(
            {str(i): Comparison.paired(dict(enumerate(scores[i])), dict(enumerate(scores[0]))) for i in range(1, 9)}
        )
        verdicts = [c.verdict for c in family.values()]
        reported.append(verdicts[0] == "better" if effect else bool({"better", "worse"} & set(verdicts)))
    assert low <= np.mean(reported) <= high
