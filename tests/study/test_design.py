"""Expansion and keys."""

from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import study
from study import StudyError
from study.design.blueprint import Blueprint
from study.spec.study import load_study
from study.usercode.collect import collect_file
from tests.small import DATA


def blueprint(method="proxy_purifier", only=(), precision="fast", **keys):
    return Blueprint(load_study({"method": method, "dataset": "demo", "seeds": 2} | keys), precision, only)


def keys_by_stage(**keys):
    cells = blueprint(**keys).design_cells()
    return {stage: {cell.keys.get(stage) for cell in cells} - {None} for cell in cells for stage in cell.keys}


VALUES = {
    "align.kl_weight": [1e-4, 0.1, 1.0],
    "purifier.depth": [2, 3, 4],
    "backbone.dropout": [0.0, 0.2],
    "head.lr": [0.1, 0.01, 0.02],
    "data.split": ["given", "random"],
}
GRIDS = st.lists(st.sampled_from(list(VALUES)), min_size=1, unique=True).flatmap(
    lambda names: st.fixed_dictionaries(
        {n: st.lists(st.sampled_from(VALUES[n]), min_size=1, unique=True) for n in names}
    )
)


@given(GRIDS)
def test_a_grid_is_every_combination_once(grid):
    plan = blueprint(grid=grid)
    assert len({tuple(slot.coordinates[name] for name in grid) for slot in plan.slots}) == prod(map(len, grid.values()))
    assert len({cell.keys["head"] for cell in plan.design_cells()}) == 2 * len(plan.slots)
    assert [slot.reference for slot in plan.slots] == [None] + [0] * (len(plan.slots) - 1)


@given(GRIDS, st.data())
def test_a_key_does_not_depend_on_the_rest_of_the_study(grid, data):
    plan = blueprint(grid=grid)
    slot = data.draw(st.sampled_from(plan.slots))
    alone = blueprint(params={name: slot.coordinates[name] for name in reversed(grid)}, seeds=[1], name="other")
    assert alone.design_cells()[0].keys == plan.maker.cell(slot.configuration, 1).keys


@given(GRIDS)
def test_tasks_with_one_pack_key_differ_only_in_what_their_stage_allows(grid):
    plan, first = blueprint(grid=grid), {}
    allowed = {stage.name: stage.varies for stage in plan.slots[0].configuration.stages}
    for task in (each for cell in plan.design_cells() for each in cell.tasks):
        other = first.setdefault(task.pack_key, task)
        assert task.data.same_in_a_pack == other.data.same_in_a_pack
        assert {name for name in task.params if task.params[name] != other.params[name]} <= set(allowed[task.stage])


@given(GRIDS)
def test_slices_partition_the_study(grid):
    name, values = next(iter(grid.items()))
    sliced = [slot.number for value in values for slot in blueprint(grid=grid, only=[(name, value)]).slots]
    assert sorted(sliced) == [slot.number for slot in blueprint(grid=grid).slots]


def test_stages_are_shared_by_every_cell_that_can():
    keys = keys_by_stage(grid={"align.kl_weight": [0, 1], "head.lr": [0.1, 0.2]})
    assert {stage: len(found) for stage, found in keys.items()} == {"backbone": 2, "align": 4, "head": 8}
    assert keys["backbone"] == keys_by_stage(method="supervised")["backbone"]
    keys = keys_by_stage(
        method="gdem", grid={"distill.eigenvectors": [10, 20], "evaluate.model": ["gcn", "sgc", "gprgnn"]}
    )
    assert {stage: len(found) for stage, found in keys.items()} == {
        "spectrum": 1,
        "variation": 1,
        "centres": 2,
        "distill": 4,
        "evaluate": 12,
    }
    assert keys_by_stage(precision="float32")["backbone"].isdisjoint(keys_by_stage()["backbone"])


def test_the_high_end_of_the_spectrum_follows_the_share_in_use():
    def high_ends(**keys):
        configurations = [slot.configuration for slot in blueprint(method="gdem", **keys).slots]
        return [each.params["spectrum.high_end"] for each in configurations]

    assert high_ends(grid={"distill.low_share": [1, 0.9]}) == [False, True]
    assert high_ends(params={"distill.start": "perceptron"}) == [True]
    with pytest.raises(StudyError, match=r"distill\.low_share = 0\.5 needs spectrum\.high_end"):
        high_ends(params={"distill.low_share": 0.5, "spectrum.high_end": False})


def test_a_parameter_that_cannot_act_is_dropped_and_one_that_never_can_is_refused():
    slots = blueprint(grid={"backbone.model": ["gcn", "gat"], "backbone.heads": [1, 2, 4]}).slots
    assert [(slot.coordinates["backbone.model"], slot.coordinates["backbone.heads"]) for slot in slots] == [
        ("gcn", None), ("gat", 1), ("gat", 2), ("gat", 4)
    ]  # fmt: skip
    for keys in ({"params": {"backbone.heads": 2}}, {"search": {"trials": 2, "space": ["backbone.heads", "head.lr"]}}):
        with pytest.raises(StudyError, match=r"backbone\.heads cannot act in any configuration"):
            blueprint(**keys)
    assert blueprint(search={"trials": 2, "space": {"backbone.heads": None, "backbone.model": ["gcn", "gat"]}}).slots


def test_sensitivity_and_ablation_run_in_each_grid_point():
    grid = {"head.lr": [0.1, 0.2]}
    slots = blueprint(grid=grid, sensitivity={"purifier.depth": [1, 2, 3], "align.lr": [0.5]}).slots
    assert [slot.reference for slot in slots] == [None, 0, 0, 0, None, 5, 5, 5]
    assert [slot.coordinates["purifier.depth"] for slot in slots[:4]] == [2, 1, 3, 2]
    slots = blueprint(grid=grid, ablation={"full": {}, "plain": {"method": "supervised"}}).slots
    assert [(slot.variant, slot.reference, len(slot.points)) for slot in slots] == [
        ("full", None, 1), ("plain", 0, 2), ("full", None, 1)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (
            {"distill.nodes": 20, "distill.eigenvectors": 21},
            "distill.eigenvectors = 21 is more than distill.nodes = 20",
        ),
        ({"distill.nodes": 3}, "cannot hold one node of each of the 4 classes"),
        ({"distill.nodes": 20, "distill.ratio": 0.5}, "contradicts"),
        ({"distill.nodes": 601}, "is more than 600"),
    ],
)
def test_impossible_distillations_are_refused_before_anything_trains(params, message):
    with pytest.raises(StudyError, match=message):
        blueprint("gdem", params=params)


def test_an_axis_that_acts_only_on_a_searchs_trials_still_tells_searches_apart():
    search = {"trials": 2, "space": {"backbone.model": ["gcn", "gat"]}}
    slots = blueprint(grid={"backbone.heads": [1, 2]}, search=search).slots
    assert [slot.coordinates["backbone.heads"] for slot in slots] == [1, 2]


def test_variants_that_override_an_axis():
    grid, none = {"backbone.dropout": [0.2, 0.5]}, {"none": {"backbone.dropout": 0}}
    sliced = blueprint(grid=grid, ablation={"some": {}} | none, only=[("backbone.dropout", 0.5)])
    assert {slot.variant for slot in sliced.slots} == {"some", "none"}
    assert "never used" in blueprint(params={"backbone.dropout": 0.1}, ablation=none).notes[-1]
    with pytest.raises(StudyError, match=r"the axis backbone\.dropout is never used"):
        blueprint(grid=grid, ablation=none)
    with pytest.raises(StudyError, match="no configuration matches"):
        blueprint(only=[("method", "gdem")])


def test_a_ratio_and_a_share_mean_their_counts():
    shares = keys_by_stage(method="gdem", params={"distill.ratio": 0.05, "distill.eigenvector_share": 0.5})
    assert shares == keys_by_stage(method="gdem", params={"distill.nodes": 30, "distill.eigenvectors": 15})


def test_published_settings_are_the_defaults_and_plan_says_that_they_are_held(real_data, tmp_path):
    source = {"method": "gdem", "dataset": "planetoid/citeseer", "grid": {"distill.nodes": [30, 120]}}
    source["params"] = {"distill.start": "perceptron"}
    plan = study.plan(source, results=tmp_path)
    assert "distill.epochs=500" in plan.defaults["published for planetoid/citeseer at 30 nodes"]
    assert any("keep the reference's values" in note and "distill.alpha" in note for note in plan.notes)


def test_each_part_of_the_data_is_keyed_by_its_content(tmp_path):
    def keys(method, **changes):
        np.savez(tmp_path / "graph.npz", **{"edges": DATA.edges, "x": DATA.x, "y": DATA.y, "text": DATA.text} | changes)
        return keys_by_stage(method=method, dataset=str(tmp_path / "graph.npz"))

    def changed(method, **changes):
        before, after = keys(method), keys(method, **changes)
        return {stage for stage in before if before[stage] != after[stage]}

    assert changed("proxy_purifier", text=DATA.text + 1) == {"align", "head"}
    assert changed("proxy_purifier", edges=DATA.edges[::-1, ::-1]) == set()
    assert changed("gdem", x=DATA.x * 2) == {"variation", "centres", "distill", "evaluate"}
    assert changed("gdem", y=DATA.y[::-1]) == {"centres", "distill", "evaluate"}
    np.savez(tmp_path / "graph.npz", edges=DATA.edges, x=DATA.x, y=DATA.y)
    with pytest.raises(StudyError, match=r"needs text.*graph.npz"):
        blueprint(dataset=str(tmp_path / "graph.npz"))


def test_a_damaged_cache_entry_is_prepared_again(tmp_path, monkeypatch):
    monkeypatch.setenv("STUDY_CACHE", str(tmp_path))
    data = blueprint().slots[0].configuration.dataset
    labels = np.array(data.arrays(data.digests["labels"])["y"])
    np.save(next(tmp_path.glob("prepared/*/labels.y.npy")), labels[::-1])
    assert np.array_equal(data.arrays(data.digests["labels"])["y"], labels)


def test_a_users_fingerprint_follows_code_and_imports_but_not_comments(tmp_path):
    def of(main, helper="RATE = 1", inner="X = 1"):
        (tmp_path / "package").mkdir(exist_ok=True)
        for name, text in {
            "net.py": main,
            "helper.py": helper,
            "package/__init__.py": "from . import inner",
            "package/inner.py": inner,
        }.items():
            (tmp_path / name).write_text(text)
        return collect_file(tmp_path / "net.py", tmp_path).fingerprint

    main = "import package\ndef f():\n    from helper import RATE\n    return RATE"
    assert of(main) == of(f'"""About."""\n# why\n{main}\n\n', "RATE = (1)  # fine")
    assert len({of(main), of(main + " + 1"), of(main, "RATE = 2"), of(main, inner="X = 1.0")}) == 4


@pytest.mark.parametrize(
    ("params", "switch"),
    [
        ({"align.mode": "joint", "align.epochs": 10}, "align.mode=joint"),
        ({"align.mode": "joint", "head.lr": 0.1}, "align.mode=joint"),
        ({"backbone.heads": 2}, "backbone.model=gcn"),
    ],
)
def test_a_parameter_that_cannot_act_names_its_switch(params, switch):
    with pytest.raises(StudyError, match=f"Remove it, or change {switch}$"):
        Blueprint(load_study({"method": "proxy_purifier", "dataset": "demo", "params": params}), "fast")


@pytest.mark.parametrize(
    ("linked", "value", "params", "message"),
    [
        (
            5,
            None,
            {"distill.start": "perceptron"},
            "distill.eigenvectors = 9 is more than the 5 nodes of the largest connected component",
        ),
        (
            60,
            None,
            {"data.setting": "inductive", "distill.eigenvectors": 30, "distill.nodes": 30},
            "largest connected component of the training",
        ),
        (60, 0, {}, "data.features = given they are all zero"),
        (60, 1, {"data.normalize": "standard"}, "data.normalize = standard makes these constant ones all zero"),
    ],
)
def test_gdem_refuses_a_graph_that_it_cannot_match_before_training(linked, value, params, message, tmp_path):
    x = np.eye(60) if value is None else np.full((60, 4), value)
    chain = np.stack([np.arange(linked - 1), np.arange(1, linked)])
    np.savez(tmp_path / "graph.npz", edges=chain, x=x, y=np.arange(60) % 3)
    source = {"method": "gdem", "dataset": str(tmp_path / "graph.npz"), "params": {"distill.nodes": 9} | params}
    with pytest.raises(StudyError, match=message):
        Blueprint(load_study(source), "fast")
