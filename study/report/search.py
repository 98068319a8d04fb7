"""What a search's trials say beyond their winner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import ceil

from dglmodels.spec.params import Range
from study.report import wording
from study.report.scoreboard import Scoreboard, ScoredRow
from study.search.goals import is_dominated
from study.search.space import Space, storable
from study.spec.schema import signs
from study.store.manifest import Leader

_FEWEST_FOR_IMPORTANCE = 8
_MOST_FOR_IMPORTANCE = 200
"""fANOVA's time grows with the square of the trials."""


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
    counts = row.is_complete and not row.breaks_a_constraint
    return values if counts and len(values) == len(scoreboard.manifest.search.objectives) else None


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
        front.update(name for name, point in points.items() if not is_dominated(point, list(points.values())))
    return front


def comparable_scores(scoreboard: Scoreboard, trials: Sequence[ScoredRow]) -> list[tuple[ScoredRow, float]]:
    """The trials' first objective after equal training: on the first rung, or else of those that are complete."""
    if any(row.first_score is not None for row in trials):
        return [(row, row.first_score) for row in trials if row.first_score is not None and not row.borrowed_from]
    return [(row, values[0]) for row in trials if (values := objective_values(scoreboard, row))]


def leader_text(objectives: Iterable[str], leader: Leader) -> str:
    """Such as `validation accuracy 81.2 (trial 7)`."""
    objective = next(iter(objectives))
    score = f"{wording.words(objective)} {wording.number(objective, leader.score)}"
    return f"{score} (trial {leader.trial}{'' if leader.is_final else ', on an early rung'})"


def importances(scoreboard: Scoreboard, trials: Sequence[ScoredRow]) -> dict[str, float]:
    """Each parameter's share of the first objective's variance, by fANOVA with a fixed seed."""
    import optuna

    from study.search.sampling import distributions_of, quiet_optuna

    assert scoreboard.manifest.search
    given = {name: scoreboard.manifest.search.space[name] for row in trials for name in row.suggested}
    space = Space(
        {name: Range(d["low"], d["high"], d["log"]) if isinstance(d, dict) else d for name, d in given.items()}
    )
    located = [(space.locate(row.params, row.suggested), value) for row, value in comparable_scores(scoreboard, trials)]
    scored = [(values, value) for values, value in located if values]
    scored = scored[:: max(ceil(len(scored) / _MOST_FOR_IMPORTANCE), 1)]
    if len(scored) < _FEWEST_FOR_IMPORTANCE or len({value for _, value in scored}) < 2 or len(given) < 2:
        return {}
    distributions = distributions_of(space)
    with quiet_optuna():
        study = optuna.create_study()
        for values, value in scored:
            params = {name: storable(choice) for name, choice in values.items()}
            study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=value))
        evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=32, seed=0)
        return {
            name: float(v) for name, v in optuna.importance.get_param_importances(study, evaluator=evaluator).items()
        }
