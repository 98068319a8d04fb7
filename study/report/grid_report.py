"""What a grid found, as tables and sentences: its best configurations, and each axis's effect."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from study.report import wording
from study.report.effects import Averages, Effect, Grid, Interaction
from study.report.ranking import TIED
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.table import (
    BOLD_NOTE,
    COMPARISON_HEADER,
    Table,
    comparison_texts,
    paired_caption,
)
from study.report.wording import counted, listed
from study.spec.yaml_file import inline


def averaged_over(averages: Averages) -> str:
    """Such as `the mean over 12 settings of lr and width`."""
    text = f"the mean over {counted(averages.settings, 'setting')} of {listed(averages.over)}"
    if averages.left_out:
        text += f", without {averages.left_out:,} at which a cell failed or has not run"
    return text


def effect_tables(results: Results) -> Iterator[Table]:
    metrics, spread = results.leading_metrics, results.manifest.report["spread"]
    for number, (dataset, grid) in enumerate(results.grids.items(), 1):
        body: list[list[str]] = []
        bold = set()
        for effect in grid.effects:
            for value in grid.values[effect.axis]:
                average = effect.averages.by_place.get((value,))
                estimates = [average.estimate(metric) if average else None for metric in metrics]
                scores = [wording.with_spread(m, e, spread) if e else "–" for m, e in zip(metrics, estimates)]
                if comparison := effect.comparisons.get(value):
                    verdict = comparison_texts(results.score_metric, comparison, results.margin)
                else:
                    verdict = ["", "", "best" if value == effect.best else "" if average else "failed or not run"]
                if value == effect.best:
                    bold |= {(len(body), column) for column in range(1, 2 + len(metrics))}
                body.append([effect.axis, value, *scores, *verdict])
        comparisons = [comparison for effect in grid.effects for comparison in effect.comparisons.values()]
        caption = f"On {dataset}, each value's mean over the other axes, beside its axis's best value.{BOLD_NOTE} "
        caption += paired_caption(results.score_metric, comparisons)
        if left_out := [f"{e.averages.left_out:,} for {e.axis}" for e in grid.effects if e.averages.left_out]:
            caption += (
                f" Settings of the other axes at which a cell failed or has not run are left out: {listed(left_out)}."
            )
        name = "effects" if len(results.grids) == 1 else f"effects_{number}"
        header = ["Axis", "Value", *map(wording.title, metrics), *COMPARISON_HEADER]
        yield Table(name, caption, header, body, labels=2, section="Sensitivity", bold=bold)


def grid_findings(results: Results, dataset: str) -> Iterator[str]:
    rows, grid = results.by_dataset("design")[dataset], results.grids[dataset]
    if results.is_ranked or (results.is_plain_grid and grid.effects):
        yield from _ties(results, rows, results.best[dataset])
    yield from (_effect(results, grid, effect, results.best[dataset]) for effect in grid.effects)
    yield from map(_interaction, grid.interactions)


def _ties(results: Results, rows: Sequence[ScoredRow], best: ScoredRow) -> Iterator[str]:
    standings = [(row, results.standings[row.id]) for row in rows if row.id in results.standings]
    tied = [row for row, standing in standings if standing.verdict == TIED]
    if tied:
        shared = results.shared_settings([best, *tied])
        sentence = f"{len(tied):,} of the other {len(standings) - 1:,} configurations cannot be told from it"
        yield f"{sentence}; like it, they have {shared}." if shared else f"{sentence}."
    elif len(best.cell_results) > 1 and len(standings) > 1:
        yield "It is ahead of every other configuration."


def _effect(results: Results, grid: Grid, effect: Effect, best: ScoredRow) -> str:
    metric = results.score_metric
    lead = f"On average over the other axes, the best {effect.axis} is {effect.best}"
    if (own := best.coordinates[effect.axis]) is not None and inline(own) != effect.best:
        lead += f" (the best configuration has {inline(own)})"
    resolved = {value: c for value, c in effect.comparisons.items() if c.is_resolved}
    if not effect.comparisons:
        return f"{lead}."
    shown = resolved or effect.comparisons
    value = max(shown, key=lambda value: abs(shown[value].difference.mean))
    size = wording.gap(metric, shown[value].difference)
    if not resolved:
        return f"{lead}, but no difference is resolved: the largest is {size}."
    sentence = f"{lead}; {value} is {shown[value].verdict} by {size}"
    if close := [value for value in grid.values[effect.axis] if value in effect.comparisons.keys() - resolved.keys()]:
        sentence += f", and {listed(close) if len(close) < 5 else f'{len(close):,} values'} cannot be told from it"
    return f"{sentence}."


def _interaction(interaction: Interaction) -> str:
    first, second = interaction.axes
    lead = f"{first} and {second} interact ({interaction.share:.0%} of the variance)"
    places = defaultdict(list)
    for at, best in interaction.best_at.items():
        places[best].append(at)
    if len(places) == 1:
        return f"{lead}: {next(iter(places))} is always the best {first}, but by how much depends on {second}."
    cases = "; ".join(f"{best} at {second}={', '.join(values)}" for best, values in places.items())
    return f"{lead}: the best {first} is {cases}."
