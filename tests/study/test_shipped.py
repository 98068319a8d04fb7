"""Every shipped study runs from its file to its tables, shrunk to a few steps on the demo graph."""

import pytest

from dglmodels.data.demo import generate
from study.report.findings import warnings
from study.report.tables import study_tables
from study.spec.files import shipped_studies
from study.spec.study import load_study
from tests.study.helpers import train_here, write_study
from tests.study.language_cases import RIVALS, rival_params, save_text_graph

SHRUNK = {
    "backbone.epochs": 2,
    "backbone.width": 8,
    "align.epochs": 2,
    "head.epochs": 2,
    "teachers.epochs": 2,
    "proxy.width": 8,
    "robustness.draws": 1,
    "distill.nodes": 60,
    "distill.epochs": 2,
    "init.epochs": 2,
    "init.mlp_epochs": 2,
    "experts.count": 1,
    "experts.starts": 1,
    "experts.span_epochs": 2,
    "sfgc.epochs": 1,
    "sfgc.student_steps": 2,
    "sgdd.epochs": 1,
    "sgdd.outer_steps": 2,
    "sgdd.keep": "last",
    "gcond.epochs": 1,
    "gcond.outer_steps": 2,
    "evaluate.epochs": 2,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shipped")


def on_tiny_models(study, models, folder):
    """The keys that a study with language models needs instead."""
    if not RIVALS.keys() & study.methods.keys():
        return {}
    variants = {}
    for variant, settings in study.ablation.items():
        if settings["method"] in RIVALS:
            variants[variant] = settings | rival_params(settings["method"], models)
        elif settings["method"] != "supervised":
            variants[variant] = settings | {"text.encoder": models["encoder"]}
    graph = save_text_graph(folder / "texts.npz", data=generate(nodes=150, classes=3, words=40))
    return {"dataset": graph, "ablation": variants}


# The joint search varies the text encoder, which needs raw text and two downloads.
@pytest.mark.parametrize("name", [name for name in shipped_studies() if name != "proxy_purifier/joint-search"])
def test_a_shipped_study_runs(name, folder, language_models):
    study = load_study(name)
    params = {key: value for key, value in SHRUNK.items() if any(m.param(key) for m in study.methods.values())}
    if "distill.start" not in {*study.base, *study.varied}:  # or these keys would choose the published start
        params = {key: value for key, value in params.items() if not key.startswith("init.")}
    if "distill.ratio" in study.base:
        del params["distill.nodes"]
    source = {"extends": name, "dataset": "demo", "seeds": 2 if study.search else 1, "params": params}
    source |= on_tiny_models(study, language_models, folder)
    # Inherited values that cannot act are no error, so the small settings go through a file of their own.
    small = write_study(folder / f"{study.name}.yaml", source)
    search = {"search": {"trials": 2, "confirm_seeds": 1}} if study.search else {}
    results = train_here({"extends": str(small), "name": study.name} | search, folder / "results")
    assert results.count("ok") == len(results.cells) > 0, results.cells.error.dropna().tolist()
    assert all(len(line) == len(table.header) for table in study_tables(results) for line in table.body)
    assert not [warning for warning in warnings(results) if "report.metrics" in warning]
