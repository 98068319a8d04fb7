"""What a search starts from, and what limits it."""

import pandas as pd
import pytest

import study
from study.cli.browsing import status
from study.report.findings import findings, warnings
from study.report.publish import publish
from tests.study.helpers import scores, toy, train_here
from tests.study.test_search import searching, winner


def points(results):
    return [row.suggested for row in results.with_role("trial")]


def x_range(low, high):
    return {"toy.x": {"low": low, "high": high}}


@pytest.mark.parametrize(
    "changed",
    [
        x_range(0, 1) | {"toy.n": [1, 2]},
        x_range(0, 0.5) | {"toy.n": [1, 2, 3]},
        x_range(0, 0.5) | {"toy.n": [1, 2], "toy.sleep": [0, 1e-6]},
    ],
)
def test_a_wider_space_keeps_every_trial(changed, tmp_path):
    first = train_here(searching(8, x_range(0, 0.5) | {"toy.n": [1, 2]}), tmp_path)
    assert "8 earlier trials are kept" in study.plan(searching(12, changed), results=tmp_path).notes
    second = train_here(searching(12, changed), tmp_path)
    assert second.notes == ["note: 8 earlier trials are kept"] and len(points(second)) == 12
    assert [row.params for row in second.with_role("trial")[:8]] == [row.params for row in first.with_role("trial")]
    again = train_here(searching(12, changed), tmp_path)
    assert again.tally.computed == 0 and points(again) == points(second)


def test_a_narrower_space_says_what_it_leaves_out_and_a_wider_one_takes_that_back(tmp_path):
    first = points(train_here(searching(10, x_range(0, 1)), tmp_path))
    inside = [point for point in first if point["toy.x"] <= 0.5]
    narrow = train_here(searching(len(inside), x_range(0, 0.5)), tmp_path)
    assert points(narrow) == inside and f"{10 - len(inside)} no longer fit" in narrow.notes[0]
    assert "raise search.trials" in narrow.notes[0]
    assert sorted(map(str, points(train_here(searching(10, x_range(0, 1)), tmp_path)))) == sorted(map(str, first))


def test_another_sampler_seed_is_another_search(tmp_path):
    first, second = (points(train_here(searching(6, seed=seed), tmp_path)) for seed in (0, 1))
    assert first[0] == second[0] and not any(point in first for point in second[1:])


def test_the_base_wins_where_no_trial_beats_it_and_start_from_comes_next(tmp_path):
    starts = [{"toy": {"x": 0.9}}, {"toy.x": 0.8}]
    results = train_here(searching(12, x_range(0.7, 1), {"toy.x": 0.3}, start_from=starts), tmp_path)
    assert points(results)[:3] == [{"toy.x": 0.3}, {"toy.x": 0.9}, {"toy.x": 0.8}]
    assert all(row.is_complete for row in results.with_role("trial")[:3])
    assert "winner is trial 0 (the base)" in findings(results)[0] and not warnings(results)
    publish(results)


def test_another_studys_cells_inform_a_search_which_then_repeats(tmp_path):
    train_here(toy(name="grid", grid={"toy.x": [0.3, 0.5, 0.9], "toy.n": [1, 2]}), tmp_path)
    train_here(toy(name="fewer-seeds", seeds=2, params={"toy.x": 0.31, "toy.n": 2}), tmp_path)
    source = searching(4, x_range(0.2, 0.6), {"toy.n": 2})
    first = train_here(source, tmp_path)
    borrowed = [row for row in first.with_role("trial") if row.borrowed_from]
    assert sorted((row.borrowed_from, row.suggested["toy.x"]) for row in borrowed) == [("grid", 0.3), ("grid", 0.5)]
    assert len(points(first)) == 4 + 2 and "2 from grid" in first.notes[0]
    assert first.summary.borrowed_from.notna().sum() == 2 and winner(first).suggested == {"toy.x": 0.3}

    train_here(toy(name="later", params={"toy.x": 0.4, "toy.n": 2}), tmp_path)
    pd.testing.assert_frame_equal(scores(train_here(source, tmp_path).cells), scores(first.cells))
    assert len(points(train_here(searching(4, x_range(0.2, 0.6), {"toy.n": 2}, borrow=False), tmp_path))) == 4


def test_the_variants_of_an_ablation_borrow_equally_many(tmp_path):
    train_here(toy(name="one", grid={"toy.x": [0.1, 0.2, 0.3]}), tmp_path)
    train_here(toy(name="two", params={"toy.x": 0.5, "toy.n": 2}), tmp_path)
    results = train_here(searching(4, ["toy.x"]) | {"ablation": {"a": {"toy.n": 1}, "b": {"toy.n": 2}}}, tmp_path)
    assert [row.coordinates["variant"] for row in results.rows if row.borrowed_from] == ["a", "b"]


def test_cells_on_other_test_nodes_are_not_borrowed(graph, tmp_path):
    params = {"backbone.epochs": 3, "backbone.width": 8, "data.split": "random"}
    source = {"method": "supervised", "dataset": graph, "seeds": 1, "params": params}
    train_here(source | {"name": "redrawn", "grid": {"backbone.lr": [0.01]}}, tmp_path)
    train_here(source | {"name": "same", "grid": {"backbone.lr": [0.02], "data.test_seed": [0]}}, tmp_path)
    results = train_here(source | {"search": {"trials": 2, "space": ["backbone.lr"]}}, tmp_path)
    assert [row.borrowed_from for row in results.rows if row.borrowed_from] == ["same"]


def test_constraints_keep_a_better_trial_from_winning(tmp_path):
    space = {"toy.x": [0.3], "toy.n": [0, 1, 2, 3, 4]}
    by_metric = train_here(searching(9, space, constraints={"size": {"at_least": 3}}), tmp_path / "metric")
    assert winner(by_metric).suggested["toy.n"] == 3 and by_metric.summary.breaks_a_constraint.any()
    by_param = train_here(searching(9, space, constraints={"toy.n": {"at_most": 1}}), tmp_path / "param")
    assert max(point["toy.n"] for point in points(by_param)) == 1
    assert not any("toy.n" in warning for warning in warnings(by_param))
    hopeless = train_here(searching(9, space, constraints={"size": {"at_least": 9}}), tmp_path / "none")
    assert findings(hopeless) == ["No trial meets the constraints."]
    publish(hopeless)


def test_a_limit_on_latency_has_the_trials_timed(graph, tmp_path):
    search = {"trials": 2, "space": ["backbone.width"], "constraints": {"latency_ms": {"at_most": 1e4}}}
    source = {"method": "supervised", "dataset": graph, "seeds": 1, "params": {"backbone.epochs": 6}, "search": search}
    results = train_here(source, tmp_path)
    assert results.cells.latency_ms.notna().all() and winner(results)


def test_no_one_is_told_to_go_where_the_method_cannot(tmp_path):
    def advice(high):
        source = toy(params={"toy.x": 0.3}, search={"trials": 9, "space": {"toy.n": list(range(high + 1))}})
        source["search"]["objectives"] = {"size": "maximize"}
        return [line for line in warnings(train_here(source, tmp_path / str(high))) if "further out" in line]

    assert len(advice(3)) == 1 and advice(4) == []  # the toy refuses n = 5


def test_status_shows_the_best_trial_so_far(tmp_path, capsys):
    train_here(searching(), tmp_path, parcels=9)
    status("toy", tmp_path)
    assert "best so far: validation accuracy" in (text := capsys.readouterr().out) and "on an early rung" in text


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"trials": None}, "is needed, or else `timeout`"),
        ({"start_from": [{"toy.sleep": 1}]}, "is not in `search.space`"),
        ({"start_from": [{"toy.x": 7}]}, "less than or equal to 1"),
        ({"start_from": [{"toy.n": 5}]}, "n = 5 is impossible"),
        ({"start_from": [{"toy.n": 2}], "trials": 1}, "leave room"),
        ({"constraints": {"size": 3}}, "at_most"),
        ({"constraints": {"size": {"max": 3}}}, "at_most"),
        ({"constraints": {"size": {}}}, "at_most"),
        ({"constraints": {"test_accuracy": {"at_least": 0.5}}}, "cannot be steered by test scores"),
        ({"halving": True, "prune_after": 1}, "keep one of them"),
    ],
)
def test_mistakes_are_named(search, message, tmp_path):
    with pytest.raises(study.StudyError, match=message):
        study.plan(searching(**search), results=tmp_path)
