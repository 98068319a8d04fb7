from statistics import fmean

import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState
from optuna_dashboard import wsgi

import study
from study import RunError
from study.report.findings import findings
from study.report.publish import publish
from study.report.search import importances
from study.search.journal import journal_path
from tests.study.helpers import scores, toy, train_here


def searching(trials=12, space=("toy.x", "toy.n"), params=None, **search):
    return toy(params=params or {}, search={"trials": trials, "batch": 4, "space": space, **search})


def stored(results):
    if not journal_path(results, "toy").exists():
        return []
    storage = JournalStorage(JournalFileBackend(str(journal_path(results, "toy"))))
    return [optuna.load_study(study_name=name, storage=storage) for name in optuna.get_all_study_names(storage)]


def winner(results):
    return results.with_role("winner")[0]


def test_rounds_that_overlap_beat_random_search(tmp_path):
    def regret(sampler, seed):
        source = searching(32, sampler=sampler, seed=seed, space=["toy.x"], params={"toy.n": 2}) | {"seeds": 1}
        trials = train_here(source, tmp_path / f"{sampler}{seed}").with_role("trial")
        return fmean(abs(row.suggested["toy.x"] - 0.3) for row in trials[16:])

    assert all(regret("tpe", seed) < 0.7 * regret("random", seed) for seed in range(3))


def test_a_small_space_is_trained_once_and_impossible_points_cost_no_trial(tmp_path):
    source = searching(20, {"toy.x": [0.1, 0.3], "toy.n": [1, 2, 3, 5]}, {"toy.x": 0.1}, halving=False)
    results = train_here(source, tmp_path)
    assert len(results.with_role("trial")) == len(stored(tmp_path)[0].trials) == 6
    assert results.tally.tasks["score"] == 6 * 3 + 2 * 3 and not results.tally.failed
    assert winner(results).suggested == {"toy.x": 0.3, "toy.n": 2}
    assert "every configuration in the space had been tried after 6 trials" in findings(results)[0]


def test_only_the_winner_and_the_base_show_test_scores_on_fresh_seeds(tmp_path):
    results = train_here(searching(confirm_seeds=4, halving=False), tmp_path)
    cells = results.cells
    tested = cells[cells.test_accuracy.notna()]
    assert sorted(zip(tested.role, tested.seed)) == [
        (role, seed) for role in ("base", "winner") for seed in (3, 4, 5, 6)
    ]
    means = cells[cells.role == "trial"].groupby("trial").val_accuracy.mean()
    assert means.idxmax() == winner(results).trial
    assert [trial.value for trial in stored(tmp_path)[0].trials] == pytest.approx(means.tolist())
    assert results.summary.query("role == 'trial'").filter(like="test").isna().all().all()
    assert "score/test_loss" not in results.curves(results.with_role("trial")[0])
    assert results.comparisons["0/winner"].verdict == "better"
    assert wsgi(stored(tmp_path)[0]._storage)

    publish(results)
    again = train_here(tmp_path / "toy" / "best.yaml", tmp_path)
    assert again.tally.computed == 0
    assert again.cells.test_accuracy.tolist() == tested[tested.role == "winner"].test_accuracy.tolist()


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc", "cmaes", "gp", "nsga2"])
def test_raising_trials_continues_the_same_search(sampler, tmp_path):
    whole = train_here(searching(13, sampler=sampler) | {"seeds": 1}, tmp_path / "whole")
    train_here(searching(6, sampler=sampler) | {"seeds": 1}, tmp_path / "parts")
    continued = train_here(searching(13, sampler=sampler) | {"seeds": 1}, tmp_path / "parts")
    pd.testing.assert_frame_equal(scores(continued.cells), scores(whole.cells))
    assert continued.tally.reused >= 6 and [len(each.trials) for each in stored(tmp_path / "parts")] == [6, 13]


def test_plan_counts_a_searchs_stored_cells_only_while_it_continues(tmp_path):
    train_here(searching(8), tmp_path)
    plans = [
        study.plan(source, results=tmp_path)
        for source in (searching(8), searching(12), searching(8, params={"toy.sleep": 1}))
    ]
    assert [(plan.stored, plan.seconds > 0) for plan in plans] == [(22, False), (16, True), (0, True)]


def test_raising_confirm_seeds_keeps_the_winner(tmp_path):
    first, second = (train_here(searching(confirm_seeds=count), tmp_path) for count in (2, 5))
    assert winner(first).suggested == winner(second).suggested and second.tally.computed == 6


@pytest.mark.parametrize("parcels", [3, 12, 22])
@pytest.mark.parametrize("stopping", [{}, {"prune_after": 1}, {"halving": False, "sampler": "cmaes"}])
def test_a_search_repeats_exactly_across_a_crash(stopping, parcels, tmp_path):
    whole = train_here(searching(16, **stopping), tmp_path / "whole")
    train_here(searching(16, **stopping), tmp_path, parcels=parcels)
    resumed = train_here(searching(16, **stopping), tmp_path)
    pd.testing.assert_frame_equal(scores(resumed.cells), scores(whole.cells))


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-25], lambda text: text[:900] + "#" + text[900:], lambda text: ""]
)
def test_a_damaged_journal_is_written_again(damage, tmp_path):
    train_here(searching(), tmp_path)
    before, path = [(t.state, t.params) for t in stored(tmp_path)[0].trials], journal_path(tmp_path, "toy")
    path.write_text(damage(path.read_text()))
    assert train_here(searching(), tmp_path).tally.computed == 0
    assert [(t.state, t.params) for t in stored(tmp_path)[0].trials] == before


def test_pruned_trials_stop_after_their_first_seeds_and_are_no_failure(tmp_path):
    results = train_here(searching(20, prune_after=1), tmp_path)
    pruned = results.cells.query("status == 'pruned'")
    assert 3 <= len(pruned) == pruned.trial.nunique() and set(pruned.seed) == {0} and not results.tally.failed
    assert [t.number for t in stored(tmp_path)[0].get_trials(states=[TrialState.PRUNED])] == pruned.trial.tolist()


@pytest.mark.parametrize("fault", ["raise", "disk", "memory"])
def test_a_failed_seed_never_wins_and_a_transient_fault_teaches_nothing(fault, tmp_path):
    (tmp_path / "faulty").touch()
    source = searching(
        3,
        {"toy.x": [0.1, 0.3, 0.9]},
        {"toy.x": 0.9, "toy.fail_at": 0.3, "toy.fault": fault, "toy.log": str(tmp_path / "log")},
    )
    results = train_here(source, tmp_path)
    states = sorted(trial.state.name for search in stored(tmp_path) for trial in search.trials)
    assert results.tally.failed == 1 and states == (["COMPLETE", "COMPLETE", "FAIL"] if fault != "disk" else [])
    (tmp_path / "faulty").unlink()
    assert winner(train_here(source, tmp_path)).suggested == {"toy.x": 0.1 if fault == "raise" else 0.3}


def test_a_time_budget_ends_the_search_and_stays_spent(tmp_path):
    first, second = (train_here(searching(None, timeout=1e-6), tmp_path) for _ in range(2))
    assert len(first.with_role("trial")) == 8 and "time was up" in findings(first)[0]
    assert second.tally.computed == 0 and winner(second) == winner(first)


def test_two_objectives_give_a_pareto_front(tmp_path):
    objectives = {"val_accuracy": "maximize", "toy.n": "minimize"}
    summary = train_here(
        searching(9, {"toy.x": [0.3, 0.8], "toy.n": [0, 1, 2, 3]}, objectives=objectives), tmp_path
    ).summary
    assert sorted(zip(summary[summary.pareto]["toy.x"], summary[summary.pareto]["toy.n"])) == [
        (0.3, 0),
        (0.3, 1),
        (0.3, 2),
    ]
    with pytest.raises(RunError, match=r"objective sise is no metric.*Did you mean size"):
        train_here(searching(objectives={"sise": "minimize"}), tmp_path)


def test_each_variant_has_its_own_search_without_the_keys_that_it_fixes(tmp_path):
    results = train_here(searching(8) | {"ablation": {"free": {}, "tied": {"toy.n": 0}}}, tmp_path)
    free, tied = results.with_role("winner")
    assert (set(free.suggested), set(tied.suggested)) == ({"toy.x", "toy.n"}, {"toy.x"})
    assert tied.reference == free.id and [len(each.trials) for each in stored(tmp_path)] == [8, 8]
    publish(results)
    assert sorted(path.name for path in results.folder.glob("best*")) == ["best-free.yaml", "best-tied.yaml"]


def test_importances_find_what_matters_and_repeat_exactly(tmp_path):
    results = train_here(searching(24, {"toy.x": None, "toy.n": [1, 3]}, sampler="random") | {"seeds": 1}, tmp_path)
    first, second = (importances(results, results.with_role("trial")) for _ in range(2))
    assert first == second and first["toy.x"] > 0.9


@pytest.mark.parametrize("name", ["test_auc", "test-auc", "test auc", "testAUC", "AUCTest", "auc/TEST", "test5"])
def test_a_test_score_under_any_spelling_cannot_steer_a_search(name, tmp_path):
    with pytest.raises(study.StudyError, match="cannot be steered by test scores"):
        study.plan(searching(objectives={name: "maximize"}), results=tmp_path)
    assert study.plan(searching(objectives={"latest": "maximize"}), results=tmp_path).cells


def test_qmc_goes_on_with_one_sequence_across_rounds(tmp_path):
    trials = train_here(searching(33, ["toy.x"], sampler="qmc") | {"seeds": 1}, tmp_path).with_role("trial")
    assert len({int(32 * row.suggested["toy.x"]) for row in trials}) >= 31


def test_stale_winners_are_removed_and_a_users_copy_is_kept(tmp_path):
    first = train_here(searching(4), tmp_path)
    publish(first)
    (first.folder / "best-mine.yaml").write_bytes((first.folder / "best.yaml").read_bytes())
    publish(train_here(searching(4, ["toy.x"]) | {"grid": {"toy.n": [1, 2]}}, tmp_path))
    assert {path.stem for path in first.folder.glob("best*")} == {"best-1", "best-2", "best-mine"}
