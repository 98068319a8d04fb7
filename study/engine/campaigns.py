"""A study's campaigns, and the manifest of what they have asked for."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from dglmodels.spec.params import Range
from study.design.blueprint import Blueprint
from study.schedule.campaign import Campaign, DesignCampaign
from study.schedule.scheduler import Scheduler
from study.search.batch import batch_for
from study.search.campaign import SearchCampaign
from study.search.start import Starts
from study.spec.study import Study
from study.store.manifest import Manifest, SearchNotes
from study.versions import versions


def open_campaigns(
    blueprint: Blueprint,
    scheduler: Scheduler,
    places: int = 1,
    on_round: Callable[[], None] = lambda: None,
    say: Callable[[str], None] = lambda note: None,
) -> list[Campaign]:
    """The hardware has `places` for trials at once. `on_round` is called whenever a search has new rows."""
    study, slots = blueprint.study, blueprint.slots
    if not study.search:
        return [DesignCampaign(blueprint)]
    starts = Starts(blueprint, scheduler.store)
    batch = study.search.batch or starts.earlier_batch or batch_for(study, len(slots), places)
    for note in starts.notes():
        say(f"note: {note}")
    if not study.search.batch and batch != batch_for(study, len(slots), 1):
        say(f"note: a round has {batch} trials, to fill the hardware. `search.batch: {batch}` repeats that anywhere")
    return [SearchCampaign(blueprint, slot, scheduler, starts.by_slot[slot.number], batch, on_round) for slot in slots]


def searches_among(campaigns: Sequence[Campaign]) -> list[SearchCampaign]:
    return [campaign for campaign in campaigns if isinstance(campaign, SearchCampaign)]


def build_manifest(
    blueprint: Blueprint, campaigns: Sequence[Campaign], command: Sequence[str], faults: dict[str, str]
) -> Manifest:
    study, search = blueprint.study, None
    if searches := searches_among(campaigns):
        search = SearchNotes(
            space={name: asdict(given) if isinstance(given, Range) else given for name, given in study.space.items()},
            objectives=study.objectives,
            endings={each.slot.number: each.ending for each in searches if each.ending},
            seconds={each.slot.number: each.time.spent for each in searches},
            leaders={each.slot.number: leader for each in searches if (leader := each.leader())},
            batch=searches[0].batch,
        )
    rows = [row for campaign in campaigns for row in campaign.rows()]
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
        rows=rows,
        class_names={label: list(data.info.class_sizes) for label, data in blueprint.resolver.datasets.items()},
        faults=faults,
    )


def _limits(study: Study) -> dict[str, list[float]]:
    limits = {}
    for method in study.methods.values():
        for name in study.varied:
            if param := method.param(name):
                limits[name] = [limit for limit in (param.at_least, param.at_most) if limit is not None]
    return limits
