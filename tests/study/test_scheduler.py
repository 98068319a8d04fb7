"""Packing, lost workers and the time left, without any training."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.design.blueprint import Blueprint
from study.schedule.campaign import DesignCampaign
from study.schedule.estimate import Estimator
from study.schedule.scheduler import ATTEMPTS, Scheduler
from study.spec.study import load_study
from study.store.records import Record


class Forgetful:
    def get(self, key):
        return None

    def put(self, record):
        pass

    def tensors(self, key):
        return b""

    def checkpoint(self, key):
        return None


def started(on_gpu, **study):
    """As in a run, the tasks are known before the devices are."""
    blueprint = Blueprint(load_study({"dataset": "demo"} | study), "fast")
    scheduler = Scheduler(Forgetful(), Estimator("fast"))
    scheduler.start([DesignCampaign(blueprint)])
    scheduler.estimator.on_gpu = on_gpu
    return scheduler, blueprint.design_cells()


def finish(scheduler, tasks, seconds=0.1, device="cpu"):
    for task in tasks:
        scheduler.finish(Record(key=task.key, stage=task.stage, seconds=seconds, place={"device": device}))


@given(st.randoms(use_true_random=False), st.integers(1, 5), st.sampled_from([0, 0.5, 60]), st.booleans())
def test_every_task_is_packed_once_after_its_inputs_whatever_is_lost(rng, workers, seconds, on_gpu):
    grid = {"align.kl_weight": [0.1, 1], "purifier.depth": [1, 2]}
    scheduler, cells = started(on_gpu, method="proxy_purifier", seeds=3, grid=grid)
    out, done, tries_alone, tries = [], set(), [], []
    while scheduler.unsettled:
        while len(out) < workers and (parcel := scheduler.next_parcel(workers - len(out), seconds, on_gpu)):
            assert not on_gpu or len({task.pack_key for task in parcel.tasks}) == 1
            assert len({task.function for task in parcel.tasks}) == 1 and set(parcel.inputs) <= done
            assert not {task.key for task in parcel.tasks} & (
                done | {task.key for other in out for task in other.tasks}
            )
            tries += [task.key for task in parcel.tasks]
            tries_alone += [task.key for task in parcel.tasks if len(parcel.tasks) == 1]
            out.append(parcel)
        parcel = out.pop(rng.randrange(len(out)))
        finished = parcel.tasks[: rng.choice([None, None, 0, 1])]
        done |= {task.key for task in finished}
        finish(scheduler, finished)
        scheduler.lose(parcel, "gone")
    tally = scheduler.tally
    assert max(map(tries_alone.count, tries_alone), default=0) <= ATTEMPTS
    assert max(map(tries.count, tries)) <= 1 + 4 + ATTEMPTS  # 12 tasks are halved four times
    assert (tally.cells, tally.computed + tally.failed) == (12, 12)
    assert tally.computed == sum(done.issuperset(cell.keys.values()) for cell in cells)
    assert scheduler.backlog.count(on_gpu) == scheduler.backlog.seconds(on_gpu) == 0


@pytest.mark.parametrize("is_deadly", [False, True])
def test_a_lost_pack_runs_again_whole_and_then_in_halves(is_deadly):
    scheduler, cells = started(True, method="supervised", seeds=120)
    deadly, sizes = cells[0].tasks[0] if is_deadly else None, []
    while parcel := scheduler.next_parcel(1, 60, on_gpu=True):
        sizes.append(len(parcel.tasks))
        if len(sizes) == 1 or deadly in parcel.tasks:
            scheduler.lose(parcel, "gone")
        else:
            finish(scheduler, parcel.tasks)
    assert sizes == ([120, 120, 60, 60, 30, 30, 15, 15, 7, 8, 3, 4, 1, 2, 1, 1] if is_deadly else [120, 120])
    assert scheduler.tally.failed == is_deadly


def test_the_time_left_on_a_gpu_is_a_gpus_and_falls_to_nothing():
    scheduler, _ = started(False, method="supervised", seeds=100)
    on_a_core = scheduler.backlog.seconds(on_gpu=False)
    scheduler.estimator.on_gpu = True
    assert scheduler.backlog.seconds(on_gpu=True) == pytest.approx(on_a_core / 100)
    tasks = scheduler.next_parcel(1, 60, on_gpu=True).tasks
    for done in (25, 50, 75, 100):
        finish(scheduler, tasks[done - 25 : done], seconds=0.02, device="cuda")
        assert scheduler.backlog.seconds(on_gpu=True) == pytest.approx(0.02 * (100 - done))


def test_a_stage_that_cannot_use_a_gpu_is_left_to_the_cores():
    scheduler, _ = started(True, method="coarsening", seeds=2)
    assert scheduler.next_parcel(1, 60, on_gpu=True) is None
    finish(scheduler, scheduler.next_parcel(1, 60, on_gpu=False).tasks)
    assert scheduler.next_parcel(1, 60, on_gpu=False) is None
    assert [task.stage for task in scheduler.next_parcel(1, 60, on_gpu=True).tasks] == ["evaluate"] * 2
