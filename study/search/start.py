"""What a search starts from: its base, `start_from`, its own earlier trials, and other studies' results.

The manifest is the record of all these, so a search that is run again starts from the same ones.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from study.design.blueprint import Blueprint
from study.design.expansion import Slot
from study.errors import StudyError
from study.search.space import Space
from study.search.trial import Trial
from study.spec.schema import BUDGET_KEYS
from study.spec.yaml_file import inline
from study.store.manifest import Manifest, Row
from study.store.store import Store
from study.store.study_folder import StudyFolder

_MOST_BORROWED = 200


@dataclass
class Start:
    trials: list[Trial]
    """The named ones, then the earlier ones."""
    kept: int = 0
    """How many of them an earlier run had asked for."""
    left_out: int = 0
    """Trials of the last run that no longer lie in the space or the budget, or whose code or data has changed."""
    borrowed: list[Trial] = field(default_factory=list)
    is_resumed: bool = False
    """Whether the last run had the very same study."""
    is_finished: bool = False
    """Whether that run also came to a winner."""
    seconds: float = 0.0
    """Spent of the timeout."""
    ending: str | None = None


class Starts:
    def __init__(self, blueprint: Blueprint, store: Store) -> None:
        study = blueprint.study
        assert study.search
        self._blueprint, self._study, self._search, self._store = blueprint, study, study.search, store
        self._folder = StudyFolder(store.results, study.name)
        self._latest = self._folder.latest()
        self.by_slot = {slot.number: self._start(slot) for slot in blueprint.slots}
        if self._search.borrow:
            self._borrow([slot for slot in blueprint.slots if not self.by_slot[slot.number].is_resumed])

    @property
    def earlier_batch(self) -> int | None:
        """A search that goes on keeps its rounds, whatever the hardware is now."""
        goes_on = self._has_same_course and any(start.kept for start in self.by_slot.values())
        return self._latest.search.batch if goes_on and self._latest and self._latest.search else None

    def notes(self) -> Iterator[str]:
        starts = self.by_slot.values()
        kept, left_out = sum(start.kept for start in starts), sum(start.left_out for start in starts)
        if kept or left_out:
            note = f"{kept} earlier {'trial is' if kept == 1 else 'trials are'} kept"
            if left_out:
                note += f"; {left_out} no longer fit the space, the budget, the settings or the code"
            is_full = all(len(start.trials) >= self._study.most_trials for start in starts)
            if is_full and not self._has_same_course:
                note += ". They fill the budget: raise search.trials to try new ones"
            yield note
        if borrowed := [trial.borrowed_from or "" for start in starts for trial in start.borrowed]:
            yield (
                f"stored results inform the search: {len(borrowed)} from {', '.join(sorted(set(borrowed)))}. "
                "`search.borrow: false` leaves them out"
            )

    def stored_cells(self, slot: Slot) -> int:
        """Of the last run's cells that still count, those with a result."""
        start = self.by_slot[slot.number]
        kept = {trial.fingerprint for trial in start.trials}
        rows = [row for row in self._latest.rows if row.slot == slot.number] if self._latest else []
        counting = [row for row in rows if start.is_resumed or (row.role == "trial" and row.fingerprint in kept)]
        return sum(all(map(self._store.get, keys.values())) for row in counting for keys in row.cells.values())

    def _start(self, slot: Slot) -> Start:
        named = self._named_trials(slot)
        latest, earlier = self._latest, self._earlier_trials(slot, [self._latest] if self._latest else [])
        own = [trial for trial in earlier if not trial.borrowed_from]
        is_resumed = bool(own and latest and latest.document == self._study.document)
        if not is_resumed:
            own = [trial for trial in self._earlier_trials(slot, self._revisions) if not trial.borrowed_from]
            own = own[: self._study.most_trials]
        start = Start(_distinct([*named, *own]), kept=len(own), is_resumed=is_resumed)
        if latest and latest.search:
            fingerprints = {trial.fingerprint for trial in own}
            asked = [row for row in latest.rows if row.role == "trial" and row.slot == slot.number]
            start.left_out = sum(row.fingerprint not in fingerprints and not row.borrowed_from for row in asked)
            if own and self._has_same_course:
                start.seconds = latest.search.seconds.get(slot.number, 0.0)
            if is_resumed:
                start.borrowed = [trial for trial in earlier if trial.borrowed_from]
                start.is_finished = any(row.role == "winner" and row.slot == slot.number for row in latest.rows)
                start.ending = latest.search.endings.get(slot.number)
        return start

    def _named_trials(self, slot: Slot) -> list[Trial]:
        names, trials = Space.of(self._study, slot).dimensions, []
        for settings in [{}, *self._search.start_from]:
            trial = new_trial(self._blueprint, slot, {name: settings[name] for name in names if name in settings})
            if trial.configuration.problems:
                raise StudyError(f"search.start_from: {inline(settings)}: {trial.configuration.problems[0]}")
            params = trial.configuration.params
            trial.values, trial.is_named = {name: params[name] for name in names if name in params}, True
            trials.append(trial)
        return trials

    def _earlier_trials(self, slot: Slot, manifests: Iterable[Manifest]) -> list[Trial]:
        """Those that come to the same tasks today. Another sampler's seed makes another search, which keeps none."""
        space, found = Space.of(self._study, slot), []
        named = {trial.fingerprint: trial for trial in self._named_trials(slot)}
        for manifest in manifests:
            theirs, ours = manifest.document.get("search", {}), self._study.document["search"]
            if theirs.get("seed", 0) != ours.get("seed", 0):
                continue
            is_same_sampling = all(theirs.get(key) == ours.get(key) for key in ("space", "sampler", "batch"))
            for row in manifest.rows:
                if row.role != "trial" or row.coordinates.get("variant") != slot.variant:
                    continue
                trial = named.get(row.fingerprint) or self._as_trial(slot, space, row)
                if trial and trial.fingerprint == row.fingerprint:
                    trial.borrowed_from = None if trial.is_named else row.borrowed_from
                    trial.sampler_state = row.sampler_state if is_same_sampling else {}
                    found.append(trial)
        return _distinct(found)

    def _borrow(self, slots: Sequence[Slot]) -> None:
        """The variants of an ablation take equally many, drawn by lot. So none is taken where a variant is absent."""
        ablations = defaultdict(list)
        for slot in slots:
            ablations[slot.number if slot.reference is None else slot.reference].append(slot)
        for variants in ablations.values():
            if len(variants) < len(self._study.ablation):
                continue
            found = [list(islice(self._stored_trials(slot), _MOST_BORROWED)) for slot in variants]
            for slot, trials in zip(variants, found):
                self.by_slot[slot.number].borrowed = trials[: min(map(len, found))]

    def _stored_trials(self, slot: Slot) -> Iterator[Trial]:
        """A task's key covers the code, the data and the split, so a stored result is the one this search would get."""
        space, seeds = Space.of(self._study, slot), self._study.seeds
        seen = {trial.fingerprint for trial in self.by_slot[slot.number].trials}
        for source, row in self._other_rows:
            trial = self._as_trial(slot, space, row) if row.cells.keys() >= set(seeds) else None
            if trial is None or trial.fingerprint in seen:
                continue
            cells = self._blueprint.cells(trial.configuration, seeds, analyses=False)
            records = (self._store.get(task.key) for cell in cells for task in cell.tasks)
            if all(record and not record.error for record in records):
                seen.add(trial.fingerprint)
                trial.borrowed_from = source
                yield trial

    def _as_trial(self, slot: Slot, space: Space, row: Row) -> Trial | None:
        base = slot.configuration
        fixed = base.given - space.dimensions.keys()
        if (row.method, row.coordinates["dataset"]) != (base.method.name, base.dataset.label):
            return None
        if any(row.params.get(name, base.params[name]) != base.params[name] for name in fixed if _steers(name)):
            return None
        values = space.locate(row.params, row.suggested)
        trial = None if values is None else new_trial(self._blueprint, slot, values)
        return None if trial is None or trial.configuration.problems else trial

    @cached_property
    def _has_same_course(self) -> bool:
        return self._latest is not None and _course_of(self._latest.document) == _course_of(self._study.document)

    @cached_property
    def _revisions(self) -> list[Manifest]:
        """The latest first."""
        return [manifest for number in reversed(self._folder.revisions()) if (manifest := self._folder.read(number))]

    @cached_property
    def _other_rows(self) -> list[tuple[str, Row]]:
        """With their studies' names. This study counts too, where it was no search before."""
        others = [
            folder.latest() for folder in StudyFolder.all_in(self._store.results) if folder.name != self._study.name
        ]
        manifests = [*filter(None, others), *(manifest for manifest in self._revisions if not manifest.search)]
        rows = [(manifest.name, row) for manifest in manifests for row in manifest.rows if not row.pruned]
        random.Random(0).shuffle(rows)
        return rows


def new_trial(blueprint: Blueprint, slot: Slot, values: Mapping[str, Any]) -> Trial:
    """One with problems has no fingerprint."""
    configuration = blueprint.resolver.resolve({**slot.settings, **values})
    return Trial(dict(values), configuration, "" if configuration.problems else blueprint.fingerprint(configuration))


def _course_of(document: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a study that decide its search's course."""
    ignored = (*BUDGET_KEYS, "report", "description", "extends")
    search = {key: value for key, value in document.get("search", {}).items() if key not in ignored}
    return {key: value for key, value in document.items() if key not in ignored} | {"search": search}


def _steers(name: str) -> bool:
    return not name.startswith("robustness.")


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    first: dict[str, Trial] = {}
    for trial in trials:
        first.setdefault(trial.fingerprint, trial)
    return list(first.values())
