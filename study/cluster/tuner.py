"""One Tuner runs all of a study's workers. Its own checkpoints and signal handlers are off, and it logs only JSON."""

from __future__ import annotations

import logging
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.logger import JsonLoggerCallback
from ray.tune.search import Searcher
from ray.util.placement_group import PlacementGroup, placement_group_table, remove_placement_group

from study.cluster.dispatch import Dispatcher
from study.cluster.nodes import Cluster
from study.cluster.trainable import Worker
from study.environment import environment
from study.errors import RunError
from study.options import WorkerOptions
from study.parcel import Fetch
from study.schedule.scheduler import Scheduler
from study.scratch import scratch_folder
from study.usercode.discoveries import FilesDiscovered

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Link:
    """Tune pickles its searcher, callbacks and stopper, for a restore that is never used. The dispatcher stays out."""

    dispatcher: Dispatcher

    def linked(self, dispatcher: Dispatcher) -> Any:
        self.dispatcher = dispatcher
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, memo: object) -> _Link:
        return self


class _WorkerSearcher(_Link, Searcher):
    def suggest(self, trial_id: str) -> Any:
        if self.dispatcher.is_done:
            return Searcher.FINISHED
        pool = self.dispatcher.admit(trial_id)
        return None if pool is None else {"exchange": self.dispatcher.exchange_name, "on_gpu": pool.on_gpu}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Events(_Link, tune.Callback):
    """Tune takes an exception in a trial's callback for that trial's failure, so events wait for the step's end."""

    def __init__(self) -> None:
        self._events: deque[Callable[[], None]] = deque()

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._events.append(partial(self.dispatcher.on_worker_free, trial.trial_id))

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: Any, **info: Any) -> None:
        self._events.append(partial(self.dispatcher.on_worker_free, trial.trial_id))

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        error = trial.get_pickled_error() or RuntimeError(trial.get_error())
        self._events.append(partial(self.dispatcher.on_worker_lost, trial.trial_id, error))

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        while self._events:
            self._events.popleft()()
        self.dispatcher.poll()


class _Logs(JsonLoggerCallback):
    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        """Tune leaves the files of the trials that a stopper has ended open."""
        for trial in trials:
            self.log_trial_end(trial)


class _WhenDone(_Link, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.dispatcher.is_done


def run_workers(
    scheduler: Scheduler,
    cluster: Cluster,
    options: WorkerOptions,
    fetch: Fetch,
    tick: Callable[[float, int], None],
    study_folder: Path,
) -> int:
    """Returns the number of workers. `tick` is called now and then with the seconds left and that number."""
    scheduler.working_since = time.monotonic()
    dispatcher = Dispatcher(scheduler, cluster, options, fetch, tick)
    requests = {on_gpu: tune.PlacementGroupFactory([cluster.request(on_gpu)]) for on_gpu in (False, True)}
    with (
        scratch_folder("study-tune-") as folder,
        environment(_TUNE_SETTINGS),
        _tidy(dispatcher, cluster),
    ):
        tune.Tuner(
            tune.with_resources(Worker, lambda config: requests[config["on_gpu"]]),
            tune_config=tune.TuneConfig(
                search_alg=_WorkerSearcher().linked(dispatcher),
                num_samples=-1,
                reuse_actors=False,
                trial_name_creator=lambda trial: (
                    f"{study_folder.name}-{'gpu' if trial.config['on_gpu'] else 'cpu'}-worker"
                ),
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="workers",
                storage_path=str(folder),
                verbose=0,
                callbacks=[_Events().linked(dispatcher), _Logs()],  # type: ignore[no-untyped-call]
                stop=_WhenDone().linked(dispatcher),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
        _keep_logs(folder / "workers", study_folder / "tune")
    if not dispatcher.is_done:
        raise RunError("Ray Tune stopped early. What had finished is stored; the same command goes on from there")
    return dispatcher.workers


def _keep_logs(experiment: Path, target: Path) -> None:
    """They replace the last run's. Tune cannot write there itself, since a cluster's nodes need not see the results."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(experiment, target, ignore=shutil.ignore_patterns("*.pkl"))


@contextmanager
def _tidy(dispatcher: Dispatcher, cluster: Cluster) -> Iterator[None]:
    """Keep Tune quiet, and free the workers where Ray lives on: the caller's own, or ours for the next plan."""
    logger = logging.getLogger("ray.tune")
    level, job, before = logger.level, ray.get_runtime_context().get_job_id(), set(placement_group_table())
    logger.setLevel(logging.CRITICAL)
    lives_on = cluster.borrowed
    try:
        yield
    except FilesDiscovered:
        lives_on = True
        raise
    except ray.exceptions.RayError as error:
        raise RunError(f"the connection to Ray was lost: {error}") from error
    finally:
        logger.setLevel(level)
        if lives_on:
            dispatcher.close()
            for group in set(placement_group_table()) - before:
                if group.endswith(job):
                    remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(group)))
