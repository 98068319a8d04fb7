"""The recipes of docs/architecture.md, as they are printed there, followed in a copy of the project."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RECIPES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.S))
RUN = """
import json, sys
from study.report.tables import study_tables
from tests.study.helpers import Path, train_here
results = train_here(json.loads(sys.argv[1]), Path("results"))
scores = results.cells.filter(regex="^test_").min(skipna=False).to_dict()
print(json.dumps([results.tally.tasks, scores, study_tables(results)[0].header]))
"""
SUPERVISED = {"method": "supervised", "backbone.epochs": 60, "backbone.lr": 0.02, "backbone.width": 16}
CORESET = {"method": "random", "distill.nodes": 60, "evaluate.epochs": 60, "evaluate.width": 16}


@pytest.fixture
def project(tmp_path):
    for package in ("study", "dglmodels", "search_spaces"):
        shutil.copytree(ROOT / package, tmp_path / package)
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    return tmp_path


def add(project, kind, name):
    folder, registry = project / "dglmodels" / kind / name, project / "dglmodels" / kind / "registry.py"
    folder.mkdir()
    (folder / "__init__.py").touch()
    for file, code in RECIPES.items():
        if (project / file).parent == folder:
            (project / file).write_text(code, "utf-8")
    registry.write_text(registry.read_text().replace(" = (\n", f' = (\n    "{name}",\n'))


def run(project, variants, **keys):
    """The tasks that were trained, the worst test scores, and the main table's header."""
    study = json.dumps({"dataset": "demo", "seeds": 1, "ablation": variants} | keys)
    done = subprocess.run([sys.executable, "-c", RUN, study], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_new_backbone_and_a_new_baseline_train_and_nothing_else_does(project):
    variants = {"gcn": SUPERVISED, "random": CORESET}
    run(project, variants)
    add(project, "backbones", "ssgc")
    add(project, "methods", "degree")
    variants["ssgc"] = SUPERVISED | {"backbone.model": "ssgc", "backbone.alpha": 0.2, "backbone.order": 2}
    variants["degree"] = CORESET | {"method": "degree", "evaluate.model": "ssgc", "evaluate.order": 2}
    tasks, scores, _ = run(project, variants)
    assert tasks == {"backbone": 1, "distill": 1, "evaluate": 1} and scores["test_accuracy"] > 0.4


def test_a_new_metric_is_reported_and_can_be_the_studys(project):
    with (project / "dglmodels/metrics.py").open("a") as file:
        file.write(RECIPES["dglmodels/metrics.py"])
    _, scores, header = run(project, {"gcn": SUPERVISED}, metric="top_two")
    assert scores["test_top_two"] > scores["test_accuracy"] and "Test top-2 accuracy (%)" in header
