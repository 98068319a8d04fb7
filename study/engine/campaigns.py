"""A study's campaigns, and the manifest of what they have asked for."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime

from dglmodels.spec.params import Range
from study.design.blueprint import Blueprint
from study.schedule.campaign import Campaign, DesignCampaign
from study.schedule.scheduler import Scheduler
from study.spec.study import Study
from study.store.manifest import Manifest, SearchNotes
from study.versions import versions


@contextmanager
def open_campaigns(
    blueprint: Blueprint, scheduler: Scheduler, on_round: Callable[[], None] = lambda: None
) -> Iterator[list[Campaign]]:
    """`on_round` is called whenever a search has new rows."""
    if not blueprint.study.search:
        yield [DesignCampaign(blueprint)]
        return
    # Optuna takes long to import.
    from study.search.campaign import SearchCampaign
    from study.search.journal import open_journal
    from study.search.sampling import quiet_optuna

    with quiet_optuna():
        journal = open_journal(scheduler.store.results, blueprint.study.name)
        yield [SearchCampaign(blueprint, slot, scheduler, journal, on_round) for slot in blueprint.slots]


def build_manifest(
    blueprint: Blueprint, campaigns: Sequence[Campaign], command: Sequence[str], faults: dict[str, str]
) -> Manifest:
    study, search = blueprint.study, None
    if study.search:
        space = {name: asdict(given) if isinstance(given, Range) else given for name, given in study.space.items()}
        endings = {slot: ending for campaign in campaigns for slot, ending in campaign.endings().items()}
        search = SearchNotes(space=space, objectives=study.objectives, endings=endings)
    return Manifest(
        name=study.name,
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        command=shlex.join(command),
        folder=str(study.folder),
        document=study.document,
        description=study.description,
        metric=study.metric,
        columns=study.varied,
        grid=study.grid_columns,
        places=blueprint.places,
        seeds=study.seeds,
        limits=_limits(study),
        report=study.report.model_dump(),
        sources=dict(blueprint.maker.sources),
        versions=versions(),
        notes=blueprint.notes,
        search=search,
        rows=[row for campaign in campaigns for row in campaign.rows()],
        faults=faults,
    )


def _limits(study: Study) -> dict[str, list[float]]:
    limits = {}
    for method in study.methods.values():
        for name in study.varied:
            if param := method.param(name):
                limits[name] = [limit for limit in (param.at_least, param.at_most) if limit is not None]
    return limits
