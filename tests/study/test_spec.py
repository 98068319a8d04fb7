"""Study files: what is accepted, what is refused, and how layers combine."""

import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

from dglmodels.methods.registry import METHODS
from study import Range, StudyError
from study.methods.lookup import find_method
from study.spec.files import SHIPPED, shipped_studies
from study.spec.json_schema import study_schema
from study.spec.study import load_study, parse_assignment

HEAD = "method: proxy_purifier\ndataset: demo\n"
CLEAN = HEAD + "seeds: 2\nparams:\n  backbone: {model: gcn, lr: 1e-2}\ngrid:\n  align.kl_weight: [0, 1e-4]\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, *overrides):
        (tmp_path / "s.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_study("s.yaml", [parse_assignment(override, "--set") for override in overrides])

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        "# a title\n---\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("method", "Method").replace("gcn", "GCN").replace("kl_weight", "KL weight").replace("y_p", "y-P"),
        CLEAN.replace("align.kl_weight:", "align:\n    kl_weight:").replace("1e-2", "'0.01'").replace("[0,", "[0.0,"),
    ],
)
def test_a_file_as_users_type_it_gives_the_clean_study(text, load):
    study = load(text)
    assert study.base == {"method": "proxy_purifier", "dataset": "demo", "backbone.model": "gcn", "backbone.lr": 0.01}
    assert study.axes == {"align.kl_weight": [{"align.kl_weight": [0.0, 1e-4]}]}
    assert (study.name, study.seeds) == ("s", [0, 1])


HUGE_GRID = "grid:\n" + "".join(f"  {name}.epochs: {list(range(1, 999))}\n" for name in ("head", "align", "backbone"))
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
BAD = {
    "grid: {align.kl_wieght: [1]}": r"s.yaml:3: grid.align.kl_wieght = \[1\]: is no param.* mean align.kl_weight",
    "params: {kl_weight: 1}": r"Did you mean align.kl_weight\?",
    "seed: 3": r"s.yaml:3: seed = 3: is no key here. Did you mean seeds\?",
    "seeds: 2\nseeds: 3": r"s.yaml:4: seeds: is given twice; the first is in line 3",
    "params: {head.lr: 1, head: {lr: 2}}": r"params.head.lr: is given twice",
    "params: {purifier.depth: 1.5}": r"purifier.depth = 1.5: must be a valid integer",
    "params: {purifier.depth: true}": r"must not be true or false",
    "params: {backbone.dropout: 1}": r"backbone.dropout = 1: must be less than 1",
    "params: {align.lr: .nan}": r"must be a finite number",
    "params: {backbone.model: gnc}": r"must be one of gcn.*Did you mean gcn\?",
    "params: {head.lr: [1, 2]}": r"put the parameter under `grid`",
    "params:\n  head.lr: 0,01": r"Write decimals with a point",
    "params: {head.lr: 0,01}": r"decimal comma",
    "grid: {align.kl_weight: [0,1, 0,5]}": r"decimal commas",
    "grid: {align.kl_weight: [0,1; 0,5]}": r"Write decimals with a point",
    "grid: {head.lr: []}": r"is an empty axis",
    "grid: {head.lr: 0.1}": r"must be a list",
    "grid: {head.lr: [0.1, 1e-1]}": r"head.lr = 0.1: is listed twice",
    "seeds: [1, 1]": r"lists a seed twice",
    "seeds: 0": r"must be a count from 1",
    "metric: f1": r"metric = f1: must be 'accuracy', 'macro_f1', .* or 'rmse'",
    "params: {head.lr: 1}\ngrid: {head.lr: [2]}": r"s.yaml:3: params.head.lr = 1: is also an axis",
    "search: {trials: 4, space: {head.lr: {low: 1, high: 0.1}}}": r"`low` must be less than `high`",
    "search: {trials: 4, space: {align.kl_weight: {low: 0, high: 1, log: true}}}": r"a log range must stay above 0",
    "search: {trials: 4, space: {head.lr: {low: 0.1, hihg: 1}}}": r"Did you mean high\?",
    "search: {trails: 4, space: [head.lr]}": r"Did you mean trials\?",
    "search: {trials: 4, space: [text.encoder]}": r"has no declared range",
    "search: {trials: 4, space: [head.lr], objectives: {test_accuracy: maximize}}": r"cannot be steered by test scores",
    "search: {trials: 4, space: [head.lr]}\ngrid: {head.lr: [1]}": r"is also varied by `grid.head.lr`",
    "sensitivity: {head.lr: [1]}\nablation: {a: {}}": r"cannot stand beside",
    "ablation: {a: 3}": r"ablation.a = 3: must be a mapping",
    "report: {rows: varaint}\nablation: {a: {}}": r"Did you mean variant\?",
    "name: ../x": r"name = ../x: must be a plain folder name",
    "name: store": r"must be a plain folder name",
    "extends: s.yaml": r"extends itself",
    "extends: missing.yaml": r"s.yaml:3: extends missing.yaml: there is no such study file",
    "grid: [1": r"not valid YAML",
    "grid:\n\thead.lr: [1]": r"Indent with spaces",
    "params: !!python/object/apply:print [1]": r"not valid YAML",
    "seeds: 1000000000000": r"the study has 1,000,000,000,000 cells",
    HUGE_GRID: r"4,970,059,960 cells",
    ALIAS_BOMB: r"with its aliases written out",
    "grid: &a {x: *a}": r"an alias refers to itself",
}  # fmt: skip


@pytest.mark.parametrize("text", BAD, ids=range(len(BAD)))
def test_a_bad_file_is_refused_with_the_cause(text, load):
    with pytest.raises(StudyError, match=BAD[text]):
        load(HEAD + text)


def test_all_problems_come_at_once(load):
    with pytest.raises(StudyError) as refusal:
        load(HEAD + "metrc: accuracy\nseeds: 1\nseeds: 2\nparams: {head.lr: -1, nope: 1}\ngrid: {align.lr: []}")
    assert len(refusal.value.problems) == 5


def test_later_layers_win(load, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "graph.npz").touch()
    parent = CLEAN.replace("demo", "graph.npz") + "  purifier.depth: [1, 2]\nname: parent\n"
    (tmp_path / "base" / "parent.yaml").write_text(parent)
    child = "extends: base/parent.yaml\nparams: {purifier.depth: 3}\ngrid: {backbone.lr: [0.1, 0.2]}"
    study = load(child, "seeds=[4, 7]", "align.kl_weight=0.5", "head.lr=0.3", "head.epochs=[5, 6]")
    assert (study.name, study.seeds, study.base["dataset"]) == ("s", [4, 7], "base/graph.npz")
    assert {name: study.base.get(name) for name in ("backbone.model", "backbone.lr", "purifier.depth", "head.lr")} == {
        "backbone.model": "gcn",
        "backbone.lr": None,
        "purifier.depth": 3,
        "head.lr": 0.3,
    }
    axes = {name: axis[0][name] for name, axis in study.axes.items()}
    assert axes == {"align.kl_weight": [0.5], "backbone.lr": [0.1, 0.2], "head.epochs": [5, 6]}


def test_extending_a_search_merges_its_space_or_removes_it(load, tmp_path):
    (tmp_path / "base/demo").mkdir(parents=True)
    (tmp_path / "base/search.yaml").write_text(HEAD + "search: {trials: 4, space: [head.lr]}")
    wider = load("extends: base/search.yaml\nsearch: {space: [align.lr]}")
    assert (list(wider.space), wider.search.trials, wider.base["dataset"]) == (["head.lr", "align.lr"], 4, "demo")
    assert load("extends: base/search.yaml\nsearch:").search is None


def test_set_reaches_into_searches_variants_and_tied_axes(load):
    text = HEAD + "ablation: {No KL: {align.kl_weight: 0}}\nsearch: {trials: 4, space: [head.lr, align.lr]}"
    study = load(text, "search.trials=9", "align.lr=0.1", "ablation.No KL.purifier.depth=1")
    assert (study.search.trials, study.space, study.base["align.lr"]) == (9, {"head.lr": Range(1e-4, 0.1, True)}, 0.1)
    assert study.ablation == {"No KL": {"align.kl_weight": 0, "purifier.depth": 1}}
    tied = load_study("gdem/table2", [("dataset", "demo"), ("distill.nodes", 8)])
    assert (tied.base["dataset"], tied.axes["setting"]) == ("demo", [{}])
    with pytest.raises(StudyError, match=r"--set: params.head.lrr = 1: .*Did you mean head.lr"):
        load(HEAD, "head.lrr=1")


@pytest.mark.parametrize("name", shipped_studies())
def test_shipped_studies_are_valid_here_and_for_editors(name):
    assert load_study(name).description
    jsonschema.validate(YAML(typ="safe").load(SHIPPED / f"{name}.yaml"), study_schema())


def test_the_editors_schema_catches_a_bad_value():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"grid": {"backbone.dropout": [2]}}, study_schema())


@pytest.mark.parametrize("method", METHODS)
def test_every_number_declares_a_possible_search_range(method, tmp_path):
    for param in find_method(method, tmp_path).params.values():
        assert param.help and param.check(param.default) == param.default
        if param.type in (int, float) and not param.name.startswith(("robustness", "data.", "backbone.hops")):
            ends = [param.search.low, param.search.high] if isinstance(param.search, Range) else param.search
            assert [param.check(end) for end in ends] == list(ends)


@pytest.mark.parametrize(("arguments", "status"), [(["--help"], 0), (["run", "s.yaml"], 2), (["plan", "demo"], 0)])
def test_help_refusals_and_plans_load_nothing_heavy(arguments, status, tmp_path):
    (tmp_path / "s.yaml").write_text(HEAD + "seed: 1")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "study", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status and "typer" in imported
    assert not imported & {"torch", "dgl", "ray", "mlflow", "optuna", "matplotlib"}
    assert not (tmp_path / "results").exists()


def test_robustness_is_replaced_and_removed_like_any_other_key(load, tmp_path):
    (tmp_path / "base.yaml").write_text(HEAD + "robustness: {edge_drop: [0.2]}")
    plain, changed = load(HEAD).base, load("extends: base.yaml", "robustness={feature_noise: [1]}").base
    assert load("extends: base.yaml\nrobustness:").base == load("extends: base.yaml", "robustness=null").base == plain
    assert changed == plain | {"robustness.feature_noise": [1]}


def test_set_takes_nested_mappings_and_a_data_sets_columns(load):
    assert load(HEAD, "backbone={epochs: 20, lr: 0.1}").base == load(HEAD, "backbone.epochs=20", "backbone.lr=0.1").base
    assert load(HEAD, "dataset.text=abstract").base["dataset"] == {"path": "demo", "text": ["abstract"]}
    with pytest.raises(StudyError, match="Did you mean seeds"):
        load(HEAD, "seed=2")
