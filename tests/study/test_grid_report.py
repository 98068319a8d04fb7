"""What a report says of a grid, of named pairs and of failures."""

import numpy as np
import pytest
from scipy import stats

from study import StudyError
from study.design.blueprint import Blueprint
from study.report.failures import failures
from study.report.findings import findings, warnings
from study.report.statistics import Comparison, Estimate, holm
from study.report.tables import leading_tables, study_tables
from study.report.wording import verdict
from study.spec.study import load_study
from tests.study.helpers import toy, train_here

XS, NS = [0.9, 0.0, 0.6, 0.301, 0.3], [0, 1, 2, 3]
VARIANTS = {"plain": {"toy.x": 0.9}, "joint": {"toy.x": 0.3}, "shuffled": {"toy.x": 0.6}}
CROSSING = """
import random
from study import Method, Output, Param, Stage

def score(task):
    a, b, c = (task.params[f"p.{name}"] for name in "abc")
    if a == 9 or b == 9:
        raise ValueError(f"diverged at epoch {task.seed + c}")
    value = 0.7 + 0.1 * (a == b) + 0.01 * c + random.Random(f"{a} {b} {c} {task.seed}").gauss(0, 0.003)
    return Output(metrics={"val_accuracy": value, "test_accuracy": value})

METHOD = Method([Param(f"p.{name}", int, 0) for name in "abc"], [Stage("score", "score", reads=["p"], data=[])])
"""


def table(results, name):
    return next(each for each in study_tables(results) if each.name == name)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return train_here(toy(seeds=4, grid={"toy.x": XS, "toy.n": NS}), tmp_path_factory.mktemp("large"))


@pytest.fixture(scope="module")
def crossing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crossing")
    (folder / "crossing.py").write_text(CROSSING)
    grid = {"p.a": [0, 1, 9], "p.b": [0, 1, 9], "p.c": [0, 1, 2]}
    return train_here(toy(method=f"{folder}/crossing.py:METHOD", grid=grid), folder / "results")


def test_a_large_grid_leads_with_its_best_rows_and_their_ties(large):
    best, effects = leading_tables(large)
    by_validation = large.summary.sort_values("val_accuracy_mean", ascending=False)
    assert [line[:2] for line in best.body] == [
        [f"{x:g}", str(n)] for x, n in zip(by_validation["toy.x"][:10], by_validation["toy.n"])
    ]
    assert [line[-1] for line in best.body[:3]] == ["best", "tied with the best", "behind"]
    assert by_validation["rank"].tolist() == list(range(1, 21)) and by_validation.tied_with_best.sum() == 2
    assert effects.name == "effects" and len(table(large, "results").body) == 20
    assert findings(large)[1] == "1 of the other 19 configurations cannot be told from it; like it, they have n=2."
    assert not [sentence for sentence in findings(large) if "Compared with" in sentence]


def test_an_axiss_effect_is_the_paired_mean_over_the_other_axes(large):
    by_seed = large.cells.pivot_table("test_accuracy", "seed", "toy.n")
    expected = stats.ttest_rel(by_seed[0], by_seed[2])
    effect = next(effect for effect in large.grids["demo"].effects if effect.axis == "toy.n")
    found = effect.comparisons["0"]
    assert effect.best == "2" and found.p_value == pytest.approx(expected.pvalue)
    assert found.difference.mean + found.difference.margin == pytest.approx(expected.confidence_interval().high)
    assert [effect.axis for effect in large.grids["demo"].effects] == ["toy.x", "toy.n"]
    assert not large.grids["demo"].interactions


def test_an_interaction_is_named_and_failures_bias_no_mean(crossing):
    (interaction,) = crossing.grids["demo"].interactions
    assert set(interaction.axes) == {"p.a", "p.b"} and interaction.best_at == {"0": "0", "1": "1"}
    assert any("interact (9" in sentence for sentence in findings(crossing))
    lines = {tuple(line[:2]): line for line in table(crossing, "effects").body}
    assert lines["p.a", "9"][-1] == "failed or not run" and float(lines["p.c", "1"][2].split()[0]) == pytest.approx(
        76, abs=0.4
    )


def test_failures_are_grouped_by_what_they_share_and_none_is_left_out(crossing):
    groups = failures(crossing)
    assert [group.subject for group in groups] == ["all 27 cells with a=9", "18 more cells with b=9"]
    assert sum(len(group.cells) for group in groups) == crossing.count("failed") == 45
    assert "all 27 cells with a=9" in warnings(crossing)[0]


def test_named_pairs_are_compared_at_each_grid_point_in_the_studys_one_family(tmp_path):
    source = toy(seeds=5, grid={"toy.n": [1, 2]}, ablation=VARIANTS)
    without = train_here(source, tmp_path)
    results = train_here(source | {"report": {"compare": ["joint", "shuffled"]}}, tmp_path)
    body = table(results, "comparisons").body
    assert [line[:2] for line in body] == [[f"joint, n={n}", f"shuffled, n={n}"] for n in (1, 2)]
    assert all(line[-1] == "better" and float(line[2].split()[0]) == pytest.approx(9, abs=0.5) for line in body)
    assert results.tally.computed == 0 and min(results.summary.p_holm.dropna()) > min(without.summary.p_holm.dropna())
    assert findings(results)[-1].startswith("joint, n=2 against shuffled, n=2: +")

    every = train_here(source | {"report": {"compare": "all"}}, tmp_path)
    assert len(every.pairs) == 6 and every.summary.p_holm.equals(results.summary.p_holm)
    turned = train_here(source | {"report": {"compare": [["plain", "joint"]]}}, tmp_path)
    assert [comparison.verdict for comparison in turned.pairs.values()] == ["worse", "worse"]
    by_value = train_here(source | {"report": {"compare": [[{"toy.n": 2}, {"toy.n": 1}]]}}, tmp_path)
    assert [comparison.verdict for comparison in by_value.pairs.values()] == ["better"] * 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ablation": VARIANTS, "report": {"compare": [["joint", "shufled"]]}}, "Did you mean shuffled"),
        ({"ablation": VARIANTS, "report": {"compare": ["joint"]}}, "a list of pairs"),
        ({"grid": {"toy.n": NS}, "report": {"compare": [[{"toy.x": 1}, {"toy.x": 0}]]}}, "not varied"),
        ({"grid": {"toy.n": NS}, "report": {"compare": [[{"toy.n": 1}, {"toy.n": 7}]]}}, "no two configurations"),
        ({"grid": {"toy.x": [n / 100 for n in range(70)]}, "report": {"compare": "all"}}, "2,415 pairs"),
    ],
)
def test_a_pair_that_cannot_be_compared_is_refused_before_training(keys, message):
    with pytest.raises(StudyError, match=message):
        Blueprint(load_study(toy(**keys)), "fast")


def open_comparison(mean, std):
    spread = np.array([-1, 0, 1]) * std
    return holm({0: Comparison.paired(dict(enumerate(mean + spread)), dict.fromkeys(range(3), 0))})[0]


def test_the_seeds_that_an_open_verdict_asks_for_resolve_it_four_times_in_five():
    seeds = open_comparison(0.005, 0.01).seeds_to_resolve
    draws = np.random.default_rng(0).normal(0.005, 0.01, (4000, seeds))
    assert (stats.ttest_1samp(draws, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.03)
    assert verdict("test_accuracy", open_comparison(0.005, 0.01)) == f"not resolved at 3 seeds; about {seeds} would do"


def test_a_small_difference_is_said_to_lie_within_a_margin():
    assert verdict("test_accuracy", open_comparison(1e-5, 0.001)).endswith("; within 0.3 points")
    assert verdict("test_accuracy", open_comparison(0.001, 0.001), margin=0.01).endswith("; within the margin of 1")
    assert "would do" in verdict("test_accuracy", open_comparison(0.005, 0.01), margin=0.01)


def test_the_unpaired_test_is_welchs():
    ours, theirs = [0.8, 0.83, 0.81, 0.86], [0.79, 0.8, 0.78]
    expected = stats.ttest_ind(ours, theirs, equal_var=False)
    assert Comparison.unpaired(Estimate.of(ours), Estimate.of(theirs)).p_value == pytest.approx(expected.pvalue)
