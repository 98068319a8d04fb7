"""A run from start to end: plan, train what is missing, write the results."""

from __future__ import annotations

import os
import shlex
import socket
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from study.cluster.capacity import places_for_trials
from study.cluster.connection import connect, ray_is_running
from study.data.dataset import data_errors
from study.design.blueprint import Blueprint
from study.engine.blueprints import may_use_gpu
from study.engine.campaigns import build_manifest, open_campaigns, searches_among
from study.engine.embedding import embed_on_workers
from study.engine.forecast import forecast
from study.engine.listener import Listener
from study.engine.memory import memory_problem
from study.engine.provenance import write_run_file
from study.engine.signals import interruptible
from study.errors import RunError, StudyError
from study.options import Options
from study.report.publish import import_in_the_background, publish
from study.report.results import Results
from study.report.search import leader_text
from study.schedule.campaign import Campaign
from study.schedule.estimate import Estimator
from study.schedule.scheduler import Scheduler
from study.spec.study import Study
from study.spec.yaml_file import inline
from study.store.manifest import Manifest
from study.store.store import Store
from study.store.study_folder import StudyFolder
from study.tracking.tracker import Tracker
from study.usercode.discoveries import FilesDiscovered

_SECONDS_BETWEEN_SAVES = 2
_SHARE_FOR_SAVING = 0.05
"""Of the driver's time. A save takes longer as a search grows."""
_MOST_PLANS = 50
_LEADERS_SHOWN = 2


class Run:
    def __init__(self, blueprint: Blueprint, options: Options, command: Sequence[str], listener: Listener) -> None:
        self._blueprint, study = blueprint, blueprint.study
        self._study, self._options, self._command, self._listener = study, options, command, listener
        self._store = Store(options.results)
        self._folder = StudyFolder(options.results, study.name)
        faults = earlier.faults if (earlier := self._folder.latest()) else {}
        self._scheduler = Scheduler(self._store, Estimator(options.precision), options.retry_failed, faults)
        self._scheduler.on_failure = listener.failure
        self._campaigns: list[Campaign] = []
        self._unsaved, self._next_save = True, 0.0
        self._hardware: dict[str, object] = {}

    def execute(self) -> Results:
        for note in self._blueprint.notes:
            self._listener.say(f"note: {note}")
        tracker = Tracker(self._store, self._store.create(), self._listener.say)
        with self._folder.locked(), interruptible():
            try:
                with self._store.cleaning():
                    pass  # a cleaning that has begun ends first, and any later one meets this study's lock
                self._start_campaigns()
                if self._scheduler.unsettled:
                    self._check_memory()
                    self._train(tracker)
                return self._conclude(tracker)
            except KeyboardInterrupt:
                self._save()
                self._folder.set_state(state="interrupted", command=self._resume_command)
                raise
            except OSError as error:
                self._folder.note_failure(error, self._resume_command)
                raise RunError(f"{error}. What had finished is stored; the same command goes on from there") from error
            finally:
                tracker.stop()
                self._listener.close()

    @property
    def _resume_command(self) -> str:
        """The manifest's command is the whole study's; this one keeps to the slice."""
        only = [word for key, value in self._options.only for word in ("--only", f"{key}={inline(value)}")]
        return shlex.join([*self._command, *only])

    def _start_campaigns(self) -> None:
        def on_round() -> None:
            self._unsaved = True

        places = places_for_trials(self._options)
        self._campaigns = open_campaigns(self._blueprint, self._scheduler, places, on_round, self._listener.say)
        self._scheduler.start(self._campaigns)

    def _check_memory(self) -> None:
        """A cluster's nodes may be larger than this machine."""
        options, missing = self._options, self._scheduler.unsettled.values()
        if not options.memory_check or options.cluster or ray_is_running():
            return
        if problem := memory_problem(self._blueprint, missing, may_use_gpu(options)):
            raise StudyError(problem, "That is an estimate, and --no-memory-check runs the study as it is")

    def _train(self, tracker: Tracker) -> None:
        tasks = list(self._scheduler.unsettled.values())
        with connect(self._options, tasks, self._listener.say) as cluster, interruptible() as check_signals:
            from study.cluster.tuner import run_workers

            def tick(seconds_left: float, workers: int) -> None:
                check_signals()
                self._tick(seconds_left, workers)
                if self._scheduler.tally.tasks:  # any sooner, MLflow's start would hold up the workers'
                    tracker.follow(self._folder)

            def work(scheduler: Scheduler, on_tick: Callable[[float, int], None]) -> int:
                fetch, options = self._blueprint.resolver.arrays, self._options.worker_options
                return run_workers(scheduler, cluster, options, fetch, on_tick, self._folder.path)

            self._embed_texts(partial(work, on_tick=lambda seconds_left, workers: check_signals()))
            earlier_revisions = self._folder.revisions()
            self._save()
            self._folder.set_state(
                state="running", pid=os.getpid(), host=socket.gethostname(), command=self._resume_command
            )
            for _ in range(_MOST_PLANS):
                try:
                    if self._scheduler.unsettled:
                        self._hardware = {"workers": work(self._scheduler, tick), **cluster.describe()}
                    tracker.follow(self._folder)
                    import_in_the_background(is_search=self._study.search is not None)
                    return
                except FilesDiscovered as discovery:
                    self._listener.say(f"note: {discovery}, so the study is planned again")
                    self._folder.keep_only(earlier_revisions)
                    self._plan_again()
            raise RunError(f"your code has asked for new files {_MOST_PLANS} times, and may never stop")

    def _embed_texts(self, work: Callable[[Scheduler], object]) -> None:
        for dataset, embedding in self._blueprint.missing_embeddings():
            with data_errors():
                embed_on_workers(dataset, embedding, work, self._listener.say)
            dataset.arrays(embedding.key)

    def _plan_again(self) -> None:
        self._blueprint = self._blueprint.with_code_read_again()
        self._scheduler = self._scheduler.restarted()
        self._start_campaigns()
        self._save()

    def _tick(self, seconds_left: float, workers: int) -> None:
        tally, searches = self._scheduler.tally, searches_among(self._campaigns)
        ahead = forecast(self._scheduler, searches, seconds_left, workers)
        leaders = [leader for search in searches[:_LEADERS_SHOWN] if (leader := search.leader())]
        best = ", ".join(leader_text(self._study.objectives, leader) for leader in leaders)
        self._listener.update(tally.settled, ahead.cells, tally.failed, ahead.seconds_left, best)
        if self._unsaved and time.monotonic() > self._next_save:
            self._save()

    def _save(self) -> Manifest:
        started = time.monotonic()
        manifest = self._folder.save(
            build_manifest(self._blueprint, self._campaigns, self._command, self._scheduler.faults)
        )
        pause = max(_SECONDS_BETWEEN_SAVES, (time.monotonic() - started) / _SHARE_FOR_SAVING)
        self._unsaved, self._next_save = False, time.monotonic() + pause
        return manifest

    def _conclude(self, tracker: Tracker) -> Results:
        self._listener.close()
        tracker.stop()
        results = Results(self._save(), self._store, self._folder.path)
        publish(results)
        tracker.sync_unless_current(results)
        tally, seconds = self._scheduler.tally, time.monotonic() - self._blueprint.started
        write_run_file(results, tally, seconds, self._options, self._hardware, tracker.shown_uri)
        self._folder.set_state(state="failed" if tally.failed else "finished")
        return results


def command_line(study: Study, overrides: Sequence[str], options: Options) -> list[str]:
    """The command that gives the same results."""
    words = ["study", "run", study.source, *(word for override in overrides for word in ("--set", override))]
    if options.results != Path("results").absolute():
        is_nearby = options.results.is_relative_to(Path.cwd())
        words += ["--results", os.path.relpath(options.results) if is_nearby else str(options.results)]
    if options.precision != "fast":
        words += ["--precision", options.precision]
    return words
