"""What a search's trials say beyond their winner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from study.interface.params import Range
from study.report.results import Results, Row
from study.spec.schema import signs

_FEWEST_FOR_IMPORTANCE = 8


def trials_by_search(results: Results) -> dict[int, list[Row]]:
    groups = defaultdict(list)
    for row in results.with_role("trial"):
        groups[row.entry.slot].append(row)
    return groups


def search_name(results: Results, row: Row) -> str:
    """What tells this row's search from the study's others; empty if there is one."""
    return results.describe(row, [*results.manifest.grid, "variant"])


def objective_values(results: Results, row: Row) -> list[float] | None:
    assert results.manifest.search
    values = [value for name in results.manifest.search.objectives if (value := row.mean(name)) is not None]
    return values if row.is_complete and len(values) == len(results.manifest.search.objectives) else None


def pareto_front(results: Results) -> set[str]:
    """The ids of the trials that no other of their search beats on every objective; none with one objective."""
    search = results.manifest.search
    if not search or len(search.objectives) < 2:
        return set()
    factors = signs(search.objectives)
    front: set[str] = set()
    for trials in trials_by_search(results).values():
        points = {
            r.entry.id: [s * v for s, v in zip(factors, found)]
            for r in trials
            if (found := objective_values(results, r))
        }
        front.update(
            name
            for name, point in points.items()
            if not any(other != point and all(a >= b for a, b in zip(other, point)) for other in points.values())
        )
    return front


def importances(results: Results, trials: Sequence[Row]) -> dict[str, float]:
    """Each parameter's share of the first objective's variance, by fANOVA with a fixed seed."""
    import optuna

    from study.search.sampling import Space, quiet_optuna, storable

    assert results.manifest.search
    scored = [(row, values[0]) for row in trials if (values := objective_values(results, row))]
    if (
        len(scored) < _FEWEST_FOR_IMPORTANCE
        or len({value for _, value in scored}) < 2
        or len(trials[0].entry.suggested) < 2
    ):
        return {}
    given = {name: results.manifest.search.space[name] for name in trials[0].entry.suggested}
    dimensions = {name: Range(d["low"], d["high"], d["log"]) if isinstance(d, dict) else d for name, d in given.items()}
    distributions = Space(dimensions, lambda name: False).distributions
    with quiet_optuna():
        study = optuna.create_study()
        for row, value in scored:
            params = {name: storable(choice) for name, choice in row.entry.suggested.items()}
            study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=value))
        evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=32, seed=0)
        return {
            name: float(v) for name, v in optuna.importance.get_param_importances(study, evaluator=evaluator).items()
        }
