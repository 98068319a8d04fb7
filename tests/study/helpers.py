import os
import subprocess
import sys
import time
from pathlib import Path

import mlflow
import psutil

from study.design.blueprint import Blueprint
from study.engine.estimate import Estimator
from study.engine.scheduler import Scheduler, at_once
from study.report.results import Results
from study.search.campaign import SearchCampaign
from study.search.journal import open_journal
from study.search.sampling import quiet_optuna
from study.spec import yaml_file
from study.spec.study import load_study
from study.store.store import Store
from study.store.study_folder import StudyFolder
from study.usercode.discoveries import FilesDiscovered
from study.worker.execute import Executor, Materials
from study.worker.job import Settings

TOY = f"{Path(__file__).with_name('toy.py')}:METHOD"


def toy(**keys):
    return {"name": "toy", "method": TOY, "dataset": "demo", "seeds": 3} | keys


def write_study(path, document):
    path.write_text(yaml_file.dump(document), encoding="utf-8")
    return path


def train_here(document, results, parcels=None, only=(), precision="fast"):
    """The engine with this process as its one worker, for tests that are not about Ray. It can stop early."""
    blueprint, store = Blueprint(load_study(document), precision, only), Store(results)
    store.create()
    scheduler, name = Scheduler(store, Estimator("fast")), blueprint.study.name
    while True:
        try:
            _work(blueprint, scheduler, results, parcels, Settings(device="cpu", precision=precision))
            break
        except FilesDiscovered:
            blueprint, scheduler = blueprint.with_code_read_again(), scheduler.restarted()
    folder = StudyFolder(results, name)
    found = Results(folder.save(blueprint.manifest(["study", "run", name], scheduler.faults)), store, folder.path)
    found.tally = scheduler.tally
    return found


def _work(blueprint, scheduler, results, parcels, settings):
    with quiet_optuna():
        if blueprint.study.search:
            journal = open_journal(results, blueprint.study.name)
            scheduler.start(
                [SearchCampaign(blueprint, s, scheduler, journal, lambda: None).run() for s in blueprint.slots]
            )
        else:
            scheduler.start([at_once(blueprint.enter_design())])
        while parcels != 0 and (parcel := scheduler.next_parcel(1, 0)):
            parcels = parcels and parcels - 1
            for result in Executor(settings, parcel.tasks[0].dataset.arrays).run(parcel.jobs, Materials(parcel.inputs)):
                scheduler.finish(result)


def start(*arguments, cwd, **environment):
    """The command, as a batch job runs it: no terminal, no standard input, and a process group of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "study", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def command(*arguments, cwd, status=0, **environment):
    process = start(*arguments, cwd=cwd, **environment)
    output = process.communicate(timeout=240)[0]
    assert process.returncode == status, output
    return output


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def mlflow_runs(results, name="toy", uri=None):
    """The client, the parent run, and the runs under it."""
    client = mlflow.MlflowClient(uri or f"sqlite:///{results}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    assert all(run.info.status != "RUNNING" for run in runs)
    (parent,) = [run for run in runs if run.data.tags["study.identity"] == "study"]
    return client, parent, [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]


def scores(cells):
    return cells.drop(columns=list(cells.filter(like="seconds")))
