"""A sweep changes only what it names, and whatever else differs between rows is shown."""

import json

import pytest

import study
from study.design.blueprint import Blueprint
from study.spec.study import load_study
from study.tracking.view import runs_view
from tests.study.helpers import TOY, command, mlflow_runs, train_here

MODES = {"method": "proxy_purifier", "dataset": "demo", "seeds": 1, "grid": {"align.mode": ["frozen", "joint"]}}
SIZES = {
    "method": "gdem",
    "dataset": "planetoid/citeseer",
    "params": {"distill.start": "perceptron"},
    "grid": {"distill.nodes": [60, 30, 120]},
}
QUICK = {"backbone": {"width": 8, "epochs": 3}, "align.epochs": 3, "head.epochs": 3}


def configurations(source, **options):
    return [slot.configuration.params for slot in Blueprint(load_study(source), "fast", **options).slots]


def differing(source):
    first, *others = configurations(source)
    return {name for other in others for name in first.keys() & other.keys() if first[name] != other[name]}


@pytest.mark.parametrize(("modes", "dropout"), [(["frozen", "joint"], 0.311), (["joint", "frozen"], 0.6091)])
def test_a_sweep_of_the_mode_keeps_the_references_defaults(modes, dropout):
    source = MODES | {"grid": {"align.mode": modes}}
    assert differing(source) == {"align.mode"}
    assert configurations(source, only=[("align.mode", modes[1])])[0]["backbone.dropout"] == dropout
    assert len(differing(source | {"defaults": "own"})) == 6


def test_a_sweep_of_the_size_keeps_gdems_weights(real_data):
    assert differing(SIZES) == {"distill.nodes", "distill.eigenvectors", "distill.eigenpairs"}
    assert [params["distill.alpha"] for params in configurations(SIZES)] == [0.05] * 3
    assert [params["distill.alpha"] for params in configurations(SIZES | {"defaults": "own"})] == [0.05, 1, 0.001]
    by_ratio = SIZES | {"grid": {"distill.ratio": [0.018, 0.009]}}
    assert differing(by_ratio) == {"distill.ratio", "distill.nodes", "distill.eigenvectors", "distill.eigenpairs"}


def test_another_model_keeps_its_own_defaults_and_the_inductive_setting_its_own_nodes():
    variants = {"frozen": {}, "joint": {"align.mode": "joint", "backbone.model": "difformer"}}
    _, joint = configurations(MODES | {"grid": {}, "ablation": variants})
    assert (joint["backbone.dropout"], joint["backbone.layers"], joint["align.lr"]) == (0.2, 8, 1e-3)
    settings = configurations(MODES | {"grid": {"data.setting": ["transductive", "inductive"]}})
    assert [params["align.nodes"] for params in settings] == ["all", "train"]


def test_a_preset_of_a_users_method_still_acts(tmp_path):
    (tmp_path / "own.py").write_text(
        "from study import *\ndef score(task): ...\n"
        "METHOD = Method([Param('size', int, 1, indirect=True), Param('width', int, 0)], "
        "[Stage('score', 'score', reads=['width'])], "
        "defaults=lambda given, info: {'width': Default(8 * given.get('size', 1), 'the preset')})"
    )
    source = {"method": f"{tmp_path}/own.py:METHOD", "dataset": "demo", "grid": {"size": [1, 2]}}
    assert [params["width"] for params in configurations(source)] == [8, 16]


def test_a_searchs_trials_keep_the_bases_defaults_and_so_does_its_winners_file(tmp_path):
    params = {"backbone": {"width": 8, "epochs": 3}, "data.split": "random"}
    source = MODES | {
        "name": "s",
        "grid": {},
        "params": params,
        "search": {"trials": 1, "space": {"align.mode": ["joint"]}},
    }
    results = train_here(source, tmp_path)
    assert {row.params["backbone.dropout"] for row in results.rows} == {0.311}
    command("report", "s", "--results", ".", cwd=tmp_path)
    assert train_here(tmp_path / "s/best.yaml", tmp_path).tally.computed == 0


def test_settings_that_differ_unasked_are_shown_everywhere(tmp_path):
    source = MODES | {"name": "own", "defaults": "own", "params": QUICK}
    train_here(source, tmp_path)
    results = study.run(source, results=tmp_path)
    assert results.summary["backbone.dropout"].tolist() == [0.311, 0.6091]
    terminal = command("report", "own", "--results", ".", cwd=tmp_path)
    for shown in (terminal, (tmp_path / "own/report.html").read_text()):
        assert "backbone.dropout=0.311" in shown and "backbone.dropout=0.6091" in shown
    assert "params.`backbone.dropout`" in json.loads(runs_view(results, results.manifest.name))["selectedColumns"]
    assert all("backbone.dropout=" in run.data.tags["study.settings"] for run in mlflow_runs(tmp_path, "own")[2])


def test_axis_values_that_come_to_one_configuration_are_one_row(tmp_path):
    grid = {"distill.ratio": [0.013, 0.0135, 0.014, 0.02]}
    source = {
        "name": "r",
        "method": "random",
        "dataset": "demo",
        "seeds": 2,
        "params": {"evaluate.epochs": 3},
        "grid": grid,
    }
    results = train_here(source, tmp_path)
    assert results.summary["distill.nodes"].tolist() == [8, 12] and len(results.comparisons) == 1
    assert not results.manifest.is_slice and "0.013, 0.0135, 0.014 come to one" in " ".join(results.manifest.notes)
    assert "0.013, 0.0135, 0.014" in command("report", "r", "--results", ".", cwd=tmp_path)
    assert "ratio=0.013" in command("export", "r", "--only", "distill.ratio=0.014", "--results", ".", cwd=tmp_path)


def test_a_method_without_robustness_is_named():
    source = {"dataset": "demo", "grid": {"method": ["supervised", TOY]}, "robustness": {"edge_drop": [0.5]}}
    assert f"robustness is not measured for {TOY}, which has no such stage" in study.plan(source).notes
