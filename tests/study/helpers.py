import os
import re
import subprocess
import sys
import time
from pathlib import Path

import mlflow
import psutil

from study.design.blueprint import Blueprint
from study.engine.campaigns import build_manifest, open_campaigns
from study.options import WorkerOptions
from study.report.results import Results
from study.schedule.estimate import Estimator
from study.schedule.scheduler import Scheduler
from study.spec import yaml_file
from study.spec.study import load_study
from study.store.store import Store
from study.store.study_folder import StudyFolder
from study.usercode.discoveries import FilesDiscovered
from study.worker.execute import Executor

TOY = f"{Path(__file__).with_name('toy.py')}:METHOD"


def toy(**keys):
    return {"name": "toy", "method": TOY, "dataset": "demo", "seeds": 3} | keys


def write_study(path, document):
    path.write_text(yaml_file.dump(document), encoding="utf-8")
    return path


def guide(page):
    return (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")


def write_examples(folder, *pages):
    """Each block of these guides that starts with its file's name."""
    for code, name in re.findall(r"```\w+\n(# ([\w/]+\.\w+)\n.*?)```", "".join(map(guide, pages)), re.S):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(code, encoding="utf-8")


def train_here(document, results, parcels=None, only=(), precision="fast"):
    """The engine with this process as its one worker, for tests that are not about Ray. It can stop early."""
    blueprint, store = Blueprint(load_study(document), precision, only), Store(results)
    store.create()
    scheduler, name = Scheduler(store, Estimator("fast")), blueprint.study.name
    notes = []
    while True:
        try:
            campaigns = open_campaigns(blueprint, scheduler, say=notes.append)
            scheduler.start(campaigns)
            _work(scheduler, blueprint.resolver.arrays, parcels, WorkerOptions(device="cpu", precision=precision))
            break
        except FilesDiscovered:
            blueprint, scheduler = blueprint.with_code_read_again(), scheduler.restarted()
    folder = StudyFolder(results, name)
    manifest = build_manifest(blueprint, campaigns, ["study", "run", name], scheduler.faults)
    found = Results(folder.save(manifest), store, folder.path)
    found.tally, found.notes = scheduler.tally, notes
    return found


def _work(scheduler, fetch, parcels, options):
    while parcels != 0 and (parcel := scheduler.next_parcel(1, 0)):
        parcels = parcels and parcels - 1
        for record in Executor(options, fetch).run(parcel):
            scheduler.finish(record)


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
