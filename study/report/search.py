"""What a search's trials say beyond their winner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from dglmodels.spec.params import Range
from study.report.scoreboard import Scoreboard, ScoredRow
from study.spec.schema import signs

_FEWEST_FOR_IMPORTANCE = 8


def trials_by_search(scoreboard: Scoreboard) -> dict[int, list[ScoredRow]]:
    groups = defaultdict(list)
    for row in scoreboard.with_role("trial"):
        groups[row.slot].append(row)
    return groups


def search_name(scoreboard: Scoreboard, row: ScoredRow) -> str:
    """What tells this row's search from the study's others; empty if there is one."""
    return scoreboard.describe(row, [*scoreboard.manifest.grid, "variant"])


def objective_values(scoreboard: Scoreboard, row: ScoredRow) -> list[float] | None:
    assert scoreboard.manifest.search
    values = [value for name in scoreboard.manifest.search.objectives if (value := row.mean(name)) is not None]
    return values if row.is_complete and len(values) == len(scoreboard.manifest.search.objectives) else None


def pareto_front(scoreboard: Scoreboard) -> set[str]:
    """The ids of the trials that no other of their search beats on every objective; none with one objective."""
    search = scoreboard.manifest.search
    if not search or len(search.objectives) < 2:
        return set()
    factors = signs(search.objectives)
    front: set[str] = set()
    for trials in trials_by_search(scoreboard).values():
        points = {
            r.id: [s * v for s, v in zip(factors, found)] for r in trials if (found := objective_values(scoreboard, r))
        }
        front.update(
            name
            for name, point in points.items()
            if not any(other != point and all(a >= b for a, b in zip(other, point)) for other in points.values())
        )
    return front


def importances(scoreboard: Scoreboard, trials: Sequence[ScoredRow]) -> dict[str, float]:
    """Each parameter's share of the first objective's variance, by fANOVA with a fixed seed."""
    import optuna

    from study.search.sampling import Space, quiet_optuna, storable

    assert scoreboard.manifest.search
    scored = [(row, values[0]) for row in trials if (values := objective_values(scoreboard, row))]
    if len(scored) < _FEWEST_FOR_IMPORTANCE or len({value for _, value in scored}) < 2 or len(trials[0].suggested) < 2:
        return {}
    given = {name: scoreboard.manifest.search.space[name] for name in trials[0].suggested}
    dimensions = {name: Range(d["low"], d["high"], d["log"]) if isinstance(d, dict) else d for name, d in given.items()}
    distributions = Space(dimensions, lambda name: False).distributions
    with quiet_optuna():
        study = optuna.create_study()
        for row, value in scored:
            params = {name: storable(choice) for name, choice in row.suggested.items()}
            study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=value))
        evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=32, seed=0)
        return {
            name: float(v) for name, v in optuna.importance.get_param_importances(study, evaluator=evaluator).items()
        }
