"""A score comes from the code and files that are there now, however the code reaches them."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

import dgl
import numpy as np
import pytest
import torch
from safetensors.numpy import load, save_file

import study
from study.usercode import collect
from study.usercode.snapshot import UserCode
from tests.study.clusters import cluster
from tests.study.helpers import command, train_here, write_study

METHOD = """
import importlib, sys
from pathlib import Path
from study import Method, Output, Stage
HERE = Path(__file__).parent
{top}

def score(task):
    {inside}
    return Output(metrics={{"val_accuracy": value, "test_accuracy": value}})

METHOD = Method([], [Stage("score", "{function}", data=[])])
"""
NET = """
import torch
{top}

class Net(torch.nn.Linear):
    def forward(self, graph, features):
        {inside}
        return super().forward(features) * value
"""
VALUE = "value = {}"
STAGE = "from study import Output\ndef score(task): return Output(metrics={{'val_accuracy': {}}})"

# The user's file, its code at the top and in the function, and the file that holds the value, with its form.
WAYS = {
    "a package without __init__": ("own.py", "from lib.layers import value", "", "lib/layers.py", VALUE),
    "from the root": ("pkg/nets/a.py", "from pkg.parts.layers import value", "", "pkg/parts/layers.py", VALUE),
    "in a source folder": ("src/top/nets/a.py", "from top import value", "", "src/top/__init__.py", VALUE),
    "beside the study": ("nets/a.py", "from helper import value", "", "helper.py", VALUE),
    "relative": ("pkg/nets/a.py", "from ..parts.layers import value", "", "pkg/parts/layers.py", VALUE),
    "relative, at the top": ("own.py", "from .helper import value", "", "helper.py", VALUE),
    "named as its folder": ("models/models.py", "from models.layers import value", "", "models/layers.py", VALUE),
    "named as an installed one": ("own.py", "from tqdm import value", "", "tqdm.py", VALUE),
    "in the function": ("own.py", "", "from helper import value", "helper.py", VALUE),
    "sys.path": (
        "own.py",
        "sys.path.insert(0, str(HERE / '../far'))\nfrom far import value",
        "",
        "../far/far.py",
        VALUE,
    ),
    "sys.path, relative": ("own.py", "sys.path.append('lib')\nfrom far import value", "", "lib/far.py", VALUE),
    "sys.path, in full": ("own.py", "sys.path.append('ROOT/lib')\nfrom far import value", "", "lib/far.py", VALUE),
    "importlib": ("own.py", "", "value = importlib.import_module('blocks.' + 'b').value", "blocks/b.py", VALUE),
    "runpy": ("own.py", "import runpy", "value = runpy.run_path(str(HERE / 'b.py'))['value']", "b.py", VALUE),
    "a data file": ("nets/a.py", "", "value = float((HERE / 'v.txt').read_text())", "nets/v.txt", "{}"),
    "from the working folder": ("nets/a.py", "", "value = float(Path('d/v.txt').read_text())", "d/v.txt", "{}"),
    "by a computed name": ("own.py", "", "value = float((HERE / ('w' + '.' + 'txt')).read_text())", "w.txt", "{}"),
    "if it exists": ("own.py", "f = HERE / 'v'", "value = float(f.read_text()) if f.exists() else 0", "v", "{}"),
    "listed": ("own.py", "", "value = sum(float(f.read_text()) for f in HERE.glob('d/*.txt'))", "d/v.txt", "{}"),
    "module:function": ("own.py", "", "value = 0", "pkg/stages.py", STAGE),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_method(file, top="", inside="", function="score"):
    write(file, METHOD.format(top=top.replace("ROOT", str(Path.cwd())), inside=inside, function=function))
    return {"method": f"{file}:METHOD", "dataset": "demo", "seeds": 1}


def outcome(source):
    """The scores, and how many cells were trained."""
    results = train_here(source, Path.cwd() / "results")
    assert results.cells.error.isna().all(), results.rows[0].cell_results[0].traceback
    return results.cells.val_accuracy.tolist(), results.tally.computed


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_gives_the_new_score_and_no_edit_trains_nothing(way, project):
    file, top, inside, helper, form = WAYS[way]
    source = write_method(file, top, inside, "pkg.stages:score" if way == "module:function" else "score")
    path, modules = sys.path[:], set(sys.modules)
    for value, computed in ((0.25, 1), (0.25, 0), (0.75, 1), (0.25, 0)):
        write(helper, form.format(value))
        assert outcome(source) == ([value], computed)
    assert sys.path == path and not {"lib", "pkg", "helper", "far", "blocks"} & (set(sys.modules) - modules)


@pytest.mark.system
def test_all_of_those_reach_nodes_that_have_none_of_the_files(project):
    methods = []
    for number, (way, (file, top, inside, helper, form)) in enumerate(WAYS.items(), 1):
        names = {"helper": f"helper{number}", "far": f"far{number}", "own": f"own{number}", "/a.py": f"/a{number}.py"}
        names |= {"layers": f"layers{number}", "d/": f"d{number}/", "tqdm": "hypothesis"}
        for old, new in names.items():
            file, top, inside, helper = (text.replace(old, new) for text in (file, top, inside, helper))
        methods.append(write_method(file, top, inside, "pkg.stages:score" if way == "module:function" else "score"))
        write(helper, form.format(number / 100))
    write_study(
        project / "all.yaml", {"dataset": "demo", "seeds": 1, "grid": {"method": [m["method"] for m in methods]}}
    )
    with cluster(project.parent) as (_, access):
        output = command("run", "all.yaml", cwd=project, **access)
        assert f"{len(WAYS)} computed" in output and "planned again" in output
        assert f"{len(WAYS)} reused" in command("run", "all.yaml", cwd=project, **access)
    results = study.load("all")
    assert results.cells.val_accuracy.tolist() == [number / 100 for number in range(1, len(WAYS) + 1)]
    assert results.manifest.revision == 1


@pytest.mark.parametrize("is_lazy", [False, True])
def test_two_projects_keep_their_own_lib_in_one_worker(is_lazy, project):
    line = "from lib.layers import value"
    for name, value in (("A", 1), ("B", 0)):
        write(f"{name}/net.py", NET.format(top="" if is_lazy else line, inside=line if is_lazy else ""))
        write(f"{name}/lib/layers.py", VALUE.format(value))
    source = {"method": "supervised", "dataset": "demo", "seeds": 2, "params": {"backbone.epochs": 20}}
    (*a, b, _), _ = outcome(source | {"grid": {"backbone.model": ["A/net.py:Net", "B/net.py:Net"]}})
    assert min(a) > 0.38 and b < 0.33


def test_a_method_and_its_backbone_may_each_have_a_lib(project):
    write("B/net.py", "from lib.layers import value\nNet = value")
    write("B/lib/layers.py", VALUE.format(0.5))
    write("A/lib/layers.py", VALUE.format(0.25))
    code = METHOD.replace("[], [", "[Param('net', str, None, code=True)], [").replace(
        "data=[]", "data=[], reads=['net']"
    )
    source = {"method": "A/own.py:METHOD", "dataset": "demo", "seeds": 1, "params": {"net": "B/net.py:Net"}}
    top = "from study import Param\nfrom lib.layers import value as own"
    write("A/own.py", code.format(top=top, inside="value = own + task.params['net']", function="score"))
    assert outcome(source) == ([0.75], 1)
    write("A/own.py", code.format(top=top, inside="from lib.layers import value", function="score"))
    assert "each have their own `lib`" in train_here(source, project / "results").cells.error[0]


@pytest.mark.parametrize("kind", ["path", "finder"])
def test_an_editable_install_is_part_of_the_key(kind, project, monkeypatch):
    class EditableFinder:
        @staticmethod
        def find_spec(name, path=None, target=None):
            return PathFinder.find_spec(name, [str(project.parent / "src")]) if name == "lab" else None

    if kind == "path":
        monkeypatch.setattr(sys, "path", [*sys.path, str(project.parent / "src")])
    else:
        monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, EditableFinder])
    write("../src/lab/__init__.py", "from .inner import value")
    source = write_method("own.py", "from lab import value")
    for value in (0.25, 0.75):
        write("../src/lab/inner.py", VALUE.format(value))
        assert outcome(source) == ([value], 1)


def test_a_file_that_only_a_compiled_library_opens(project):
    inside = "value = float(load_file(HERE / 'data' / 'v.safetensors')['v'][0])"
    source = write_method("own.py", "from safetensors.numpy import load_file", inside)
    (project / "data").mkdir()
    for value in (0.25, 0.75):
        save_file({"v": np.array([value])}, project / "data/v.safetensors")
        assert outcome(source) == ([value], 1)


def test_a_new_file_in_a_listed_folder_counts_and_a_log_does_not(project):
    inside = "value = len(list(HERE.glob('d/*'))) / 4; (HERE / 'log').open('a').write('x'); (HERE / 'log').read_text()"
    source = write_method("own.py", "", inside)
    write("d/one", "")
    assert [outcome(source), outcome(source)] == [([0.25], 1), ([0.25], 0)]
    write("d/two", "")
    assert outcome(source) == ([0.5], 1)


def test_an_empty_cache_finds_the_files_again_and_keeps_the_results(project, monkeypatch):
    source = write_method("own.py", "", "value = float((HERE / 'v').read_text())")
    write("v", "0.25")
    assert outcome(source) == ([0.25], 1)
    monkeypatch.setenv("STUDY_CACHE", str(project / "other cache"))
    assert outcome(source) == ([0.25], 0)


def test_a_large_file_is_keyed_but_a_node_must_have_it(project, monkeypatch):
    monkeypatch.setattr(collect, "MOST_SHIPPED_BYTES", 0)
    source = write_method("own.py", "", "value = float((HERE / 'v').read_text())")
    for value in (0.25, 0.75):
        write("v", str(value))
        assert outcome(source) == ([value], 1)
    monkeypatch.setattr(UserCode, "is_in_place", lambda self: False)
    assert outcome(source | {"seeds": [1]}) == ([0.75], 1)
    write("v", "0.5")
    monkeypatch.setattr("study.usercode.place.checksum", lambda path: None)
    assert "too large to be sent to workers" in train_here(source, project / "results").cells.error[0]


def test_an_edit_during_a_run_reaches_no_result(project):
    """The first seed edits the helper, as the user might."""
    edit = f"subprocess.run(['sh', '-c', 'echo value = 0.75 > {project}/helper.py'])"
    inside = f"value = 0.25\n    if task.seed:\n        from helper import value\n    else:\n        {edit}"
    source = write_method("own.py", "import subprocess", inside)
    write("helper.py", VALUE.format(0.25))
    assert outcome(source | {"seeds": 2}) == ([0.25, 0.25], 2)


def test_a_train_override_keeps_batch_norm_frozen(project):
    write(
        "net.py",
        """
import torch

class Net(torch.nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(torch.nn.Linear(inputs, outputs), torch.nn.BatchNorm1d(outputs))

    def train(self, mode=True):
        super().train(mode)
        self[1].eval().requires_grad_(False)
        return self

    def forward(self, graph, features):
        assert self.training == torch.is_grad_enabled()
        return super().forward(features)
""",
    )
    params = {"backbone": {"model": "net.py:Net", "epochs": 5}}
    results = train_here({"method": "supervised", "dataset": "demo", "seeds": 1, "params": params}, project / "results")
    weights = load(results.store.tensors(results.rows[0].cells[0]["backbone"]))
    assert weights["backbone.module.1.num_batches_tracked"] == 0 and (weights["backbone.module.1.weight"] == 1).all()


def test_predict_notices_an_edited_data_file_without_the_cache(project):
    top = "from pathlib import Path"
    write("nets/net.py", NET.format(top=top, inside="value = float(Path(__file__).with_name('v').read_text())"))
    write("nets/v", "1")
    params = {"backbone": {"model": "nets/net.py:Net", "epochs": 5}}
    train_here(
        {"name": "own", "method": "supervised", "dataset": "demo", "seeds": 1, "params": params}, project / "results"
    )
    command("export", "own", "-o", "own.safetensors", cwd=project)
    predict = "predict", "own.safetensors", "demo", "--backbone", "nets/net.py"
    assert len(command(*predict, cwd=project, STUDY_CACHE=str(project / "empty")).splitlines()) == 601
    write("nets/v", "2")
    assert "is not the code that this model was trained with" in command(*predict, cwd=project, status=2)


def test_an_optional_file_counts_once_it_appears(project):
    source = write_method("own.py", "f = HERE / 'v'", "value = float(f.read_text()) if f.exists() else 0")
    assert [outcome(source), outcome(source)] == [([0], 1), ([0], 0)]
    write("v", "0.5")
    assert outcome(source) == ([0.5], 1)


def test_twins_of_which_one_has_an_optional_file(project):
    inside = "value = float(f.read_text()) if f.exists() else 0"
    methods = [write_method(f"{name}/own.py", "f = HERE / 'o.txt'", inside)["method"] for name in "AB"]
    write("B/o.txt", "0.5")
    assert outcome({"dataset": "demo", "seeds": 1, "grid": {"method": methods}}) == ([0, 0.5], 2)


@pytest.mark.parametrize(
    "inside",
    [
        "torch.save(torch.rand(2), 'best.pt'); torch.load('best.pt')",
        "name = f'best{task.seed}.' + 'pt'; torch.save(torch.rand(2), name); torch.load(name)",
        "save_file({'v': torch.tensor(time.time_ns())}, HERE / 'last.safetensors')",
        "os.makedirs('runs', exist_ok=True); os.mkdir(f'runs/{len(os.listdir(\"runs\"))}')",
        "open(HERE / 'train.log', 'a').write('epoch')",
    ],
)
def test_what_the_code_writes_retrains_nothing(inside, project):
    top = "import os, time, torch\nfrom safetensors.torch import save_file"
    source = write_method("own.py", top, f"value = 0.5; {inside}") | {"seeds": 2}
    assert [outcome(source)[1] for _ in range(3)] == [2, 0, 0]


def test_a_file_that_a_library_hands_to_its_compiled_code(project):
    inside = "value = float(dgl.load_graphs(str(HERE / ('g' + '.' + 'dgl')))[1]['v'])"
    source = write_method("own.py", "import dgl", inside)
    for value in (0.25, 0.75):
        dgl.save_graphs("g.dgl", [dgl.graph(([0], [1]))], {"v": torch.tensor([value])})
        assert outcome(source) == ([value], 1)


def test_a_file_for_each_seed_is_discovered_at_once(project):
    inside = "open('calls', 'a').write('x'); value = float(Path(f'splits/{task.seed}.' + 'txt').read_text())"
    for seed in range(6):
        write(f"splits/{seed}.txt", "0.5")
    assert outcome(write_method("own.py", "", inside) | {"seeds": 6}) == ([0.5] * 6, 6)
    assert len(Path("calls").read_text()) == 7


def test_the_working_folder_decides_a_relative_path(project, monkeypatch):
    source = write_method(project / "own.py", "", "value = float(Path('v').read_text())")
    for value in (0.25, 0.75):
        write(project / f"{value}/v", str(value))
        monkeypatch.chdir(project / str(value))
        assert train_here(source, project / "results").cells.val_accuracy.tolist() == [value]


def test_a_file_that_its_package_imports_runs_once(project):
    write("pkg/__init__.py", "from . import own")
    write("pkg/registry.py", "NAMES = []")
    source = write_method("pkg/own.py", "from pkg.registry import NAMES\nNAMES.append('own')", "value = len(NAMES)")
    assert outcome(source) == ([1], 1)


def test_a_linked_file_imports_from_beside_its_target(project):
    write_method("shared/own.py", "from layers import value")
    write("shared/layers.py", VALUE.format(0.5))
    Path("own.py").symlink_to("shared/own.py")
    assert outcome({"method": "own.py:METHOD", "dataset": "demo", "seeds": 1}) == ([0.5], 1)


def test_a_methods_checks_may_import_its_modules(project):
    write("own/rules.py", "PROBLEM = 'not like this'")
    source = write_method("own/own.py", "def problems(config, info):\n    import rules\n    yield rules.PROBLEM")
    write("own/own.py", Path("own/own.py").read_text().replace("data=[])])", "data=[])], problems=problems)"))
    with pytest.raises(study.StudyError, match="not like this"):
        study.plan(source)
