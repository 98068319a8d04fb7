"""An edit retrains the cells that run the edited code, and no others."""

import shutil
import sys
from itertools import product
from pathlib import Path

import pytest

from dglmodels.backbones import model_module
from study import fingerprint
from study.design.blueprint import Blueprint
from study.options import WorkerOptions
from study.parcel import Parcel
from study.spec.study import load_study
from study.worker.execute import Executor
from tests.study.cases import BACKBONE, CASES, cells_of

ROOT = Path(fingerprint.__file__).parents[1]
ANALYSES = {"robustness.edge_drop": [0.5], "robustness.draws": 1, "analysis.cost": True}
OWN_NET = """
import torch
{top}
class Net(torch.nn.Linear):
    def forward(self, graph, features): return super().forward(features)
"""


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Appends a line to a file, in a copy of the project from which the fingerprints are then read."""
    for package in ("study", "dglmodels"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(fingerprint, "_ROOT", tmp_path)
    fingerprint._project_files.cache_clear()

    def append(file, line="EDITED = True"):
        assert (tmp_path / file).exists()
        with (tmp_path / file).open("a") as source:
            print(line, file=source)

    yield append
    fingerprint._project_files.cache_clear()


def keys(graph, cases=CASES):
    return {(case, task.stage): task.key for case in cases for task in cells_of(case, graph, seeds=1)[0].tasks}


def changed(before, after):
    return {place for place in before if before[place] != after[place]}


def all_stages(*cases):
    return lambda places: {place for place in places if place[0] in cases}


EDITS = {
    "dglmodels/backbones/gin/model.py": all_stages("gin"),
    "dglmodels/backbones/cobformer/partition.py": all_stages("cobformer"),
    "dglmodels/backbones/sgc/model.py": lambda places: (
        {("sgc", "backbone"), ("evaluator sgc", "evaluate")} | all_stages("gcond", "sgdd")(places)
    ),
    "dglmodels/methods/gcond/fast.py": all_stages("gcond", "matched gcn", "sgdd"),
    "dglmodels/methods/gdem/fast_losses.py": lambda _: {*product(("gdem", "centres"), ("distill", "evaluate"))},
    "dglmodels/methods/gdem/spectrum.py": lambda _: {
        *product(("gdem", "centres"), ("spectrum", "distill", "evaluate"))
    },
    "dglmodels/methods/herding/stages.py": lambda _: {("herding", "distill"), ("herding", "evaluate")},
    "dglmodels/methods/proxy_purifier/folding.py": lambda places: {
        place for place in places if place[1] in ("align", "head", "joint")
    },
    "dglmodels/kernels/sparse.py": set,
    "dglmodels/__init__.py": set,
    "study/worker/data.py": set,
}
RUN_BY_NO_CASE = [
    "dglmodels/backbones/registry.py",
    "dglmodels/backbones/gin/spec.py",
    "dglmodels/backbones/custom/model.py",
    "dglmodels/methods/registry.py",
    "dglmodels/methods/gdem/spec.py",
    "dglmodels/analyses/robustness.py",
    "dglmodels/spec/params.py",
    "study/report/tables.py",
]
READERS = ["arrays", "catalog", "features", "graph", "loading", "tables", "sources/ogbn"]


@pytest.mark.parametrize("file", EDITS)
def test_an_edit_changes_the_keys_of_what_runs_it(file, graph, edit):
    before = keys(graph)
    edit(file)
    assert changed(before, keys(graph)) == EDITS[file](before)


def test_declarations_readers_and_comments_change_no_key(graph, edit):
    before = keys(graph), fingerprint.of_modules("dglmodels.text_embedding")
    for file in [*RUN_BY_NO_CASE, *(f"dglmodels/data/{reader}.py" for reader in READERS)]:
        edit(file)
    edit("dglmodels/kernels/sparse.py", "# a comment")
    assert (keys(graph), fingerprint.of_modules("dglmodels.text_embedding")) == before


@pytest.mark.parametrize(
    ("top", "file", "counts"),
    [
        ("", "dglmodels/backbones/custom/model.py", True),
        ("", "dglmodels/backbones/gin/model.py", False),
        ("from dglmodels.backbones.build import build_backbone", "dglmodels/backbones/gin/model.py", True),
    ],
)
def test_a_users_backbone_follows_the_project_code_that_it_can_reach(top, file, counts, graph, edit, tmp_path):
    (tmp_path / "net.py").write_text(OWN_NET.format(top=top))
    params = BACKBONE | {"backbone.model": f"{tmp_path}/net.py:Net"}

    def key():
        study = load_study({"method": "supervised", "dataset": graph, "seeds": 1, "params": params})
        return Blueprint(study, "fast").design_cells()[0].tasks[0].key

    before = key()
    edit(file)
    assert (key() != before) == counts


def test_a_stage_that_names_its_backbone_in_a_way_of_its_own_follows_every_backbone(graph, edit, tmp_path):
    stage = 'Stage("fit", "dglmodels.methods.supervised.stages:train_backbone", reads=["backbone"], varies=[])'
    (tmp_path / "own.py").write_text(
        f"from study import *\nM = Method([Param('backbone.model', str, 'gin')], [{stage}])"
    )

    def key():
        study = load_study({"method": f"{tmp_path}/own.py:M", "dataset": graph, "seeds": 1})
        return Blueprint(study, "fast").design_cells()[0].tasks[0].key

    before = key()
    edit("dglmodels/backbones/gin/model.py")
    assert key() != before


@pytest.mark.parametrize(
    ("case", "more"), [*((case, {}) for case in CASES), ("frozen", ANALYSES | {"analysis.diagnostics": True})]
)
def test_every_file_that_a_task_runs_is_in_its_key(case, more, graph, one_thread):
    cell = cells_of(case, graph, seeds=1, **more)[0]
    executor, inputs = Executor(WorkerOptions(device="cpu"), cell.dataset.arrays), {}
    for task in cell.tasks:
        executor.train(Parcel([task], inputs))  # the first time also reads the data, which is keyed by its content
        ran = set()
        sys.setprofile(lambda frame, event, value, ran=ran: ran.add(frame.f_code.co_filename))
        try:
            (record,) = executor.train(Parcel([task], inputs))
        finally:
            sys.setprofile(None)
        inputs[task.key] = record.tensors
        backbones = [model_module(value) for name, value in task.params.items() if name.endswith(".model")]
        keyed = fingerprint.scans_of([task.function.partition(":")[0], "study.worker.pack", *backbones])
        ran_of_the_models = {Path(file) for file in ran if file.startswith(str(ROOT / "dglmodels"))}
        assert ran_of_the_models and ran_of_the_models <= keyed.keys()
