"""GDEM's start from class centres, and the choices that validation nodes make."""

import numpy as np
import pytest
import torch
from safetensors.torch import load

from dglmodels.condensation.snapshots import Snapshots
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.training.loop import Trainer
from study.design.blueprint import Blueprint
from study.errors import StudyError
from study.report.winners import winner_files
from study.spec.study import load_study
from tests.small import DATA, close, dense_smoothing, problem
from tests.study.cases import DISTILL, NARROW, SFGC, run, save_graph
from tests.study.helpers import train_here

pytestmark = pytest.mark.usefixtures("one_thread")
ALONE = {"distill.epochs": 0, "centres.kind": "plain", "centres.stretch": "none"}


def by_stage(dataset, params, method="gdem"):
    source = {"method": method, "dataset": dataset, "seeds": 1, "params": params}
    return {record.stage: record for record in run(Blueprint(load_study(source), "float32").design_cells()).values()}


def small_graph(dataset, params, method="gdem"):
    return load(bytes(by_stage(dataset, NARROW | params, method)["distill"].tensors))


def with_features(path, x):
    roles = {name: DATA.roles == role for role, name in enumerate(("train", "val", "test"), 1)}
    np.savez(path, edges=DATA.edges, x=x.astype(np.float32), y=DATA.y, **roles)
    return str(path)


def starts(**source):
    slots = Blueprint(load_study({"method": "gdem", "dataset": "demo"} | source), "fast").slots
    return [(slot.configuration.params["distill.start"], slot.configuration.params["distill.alpha"]) for slot in slots]


def test_a_study_that_names_an_init_key_anywhere_is_published_throughout():
    centres, published = ("centres", 0.01), ("perceptron", 0.05)
    assert starts() == [centres]
    assert starts(params={"init.lr": 0.01}) == [published]
    assert set(starts(sensitivity={"init.lr": [0.01]})) == {published}
    assert starts(ablation={"a": {}, "b": {"init.epochs": 0}}) == [published] * 2
    assert starts(ablation={"a": {}, "b": {"distill.start": "perceptron", "init.epochs": 0}}) == [centres, published]
    assert starts(grid={"distill.start": ["perceptron", "centres"]}) == [published, centres]
    with pytest.raises(StudyError, match=r"(?s)init\.lr.*distill\.start"):
        starts(params={"init.lr": 0.01, "distill.start": "centres"})


def test_the_winner_of_a_search_over_init_keys_stays_published(graph, tmp_path):
    search = {"trials": 2, "confirm_seeds": 1, "space": ["init.lr"]}
    source = {"method": "gdem", "dataset": graph, "seeds": 1, "params": NARROW | DISTILL, "search": search}
    ((_, text),) = winner_files(train_here(source, tmp_path).manifest, tmp_path).values()
    assert "distill.start: perceptron" in text


def test_the_perceptron_keeps_its_best_epoch_only_when_asked(graph):
    params = {"init.mlp_epochs": 60, "init.epochs": 5, "distill.epochs": 0}
    last, best = (small_graph(graph, params | {"init.mlp_keep": keep})["x"] for keep in ("last", "best"))
    assert torch.equal(small_graph(graph, params)["x"], last) and not torch.equal(best, last)


def test_one_plain_centre_of_each_class_is_its_mean_over_two_hops(graph):
    found = small_graph(graph, ALONE | {"distill.nodes": 3})
    once = dense_smoothing() @ torch.tensor(DATA.x)
    z = (once + dense_smoothing() @ once) / 2
    close(found["x"], torch.stack([z[(DATA.roles == 1) & (DATA.y == label)].mean(0) for label in range(3)]))
    assert torch.equal(found["adjacency"], torch.eye(3))


@pytest.mark.parametrize("factor", [2.0**-14, 2.0**14])
@pytest.mark.parametrize("kind", ["plain", "direction"])
def test_the_graph_scales_with_the_features(kind, factor, tmp_path):
    choices = {"centres.kind": kind, "centres.stretch": "length", "distill.keep": "last"}
    params = DISTILL | choices | {"data.normalize": "none"}
    paths = [with_features(tmp_path / f"{each}.npz", each * DATA.x) for each in (1, factor)]
    usual, scaled = (small_graph(path, params) for path in paths)
    close(scaled["x"] / factor, usual["x"], 1e-3)
    close(scaled["adjacency"], usual["adjacency"], 1e-3)


def test_sfgcs_experts_are_shared_by_seeds_and_blind_to_the_features_scale(graph, tmp_path):
    source = {"method": "sfgc", "dataset": graph, "seeds": 3, "params": NARROW | SFGC}
    cells = Blueprint(load_study(source), "float32").design_cells()
    assert len({cell.keys["experts"] for cell in cells}) == 1
    paths = [with_features(tmp_path / f"{factor}.npz", factor * DATA.x) for factor in (1, 1024)]
    params = NARROW | SFGC | {"data.normalize": "none"}
    usual, scaled = (load(bytes(by_stage(path, params, "sfgc")["experts"].tensors)) for path in paths)
    close(scaled["first_move"], usual["first_move"], 1e-2)


def test_fitted_centres_learn_a_graph_whose_means_mislead(tmp_path):
    """The classes differ along one direction, and the nodes vary far more along others that overlap it."""
    rng, nodes = np.random.default_rng(0), 900
    y = rng.integers(3, size=nodes)
    x = (
        rng.normal(size=(3, 24))[y]
        + rng.normal(size=(nodes, 24))
        + 4 * rng.normal(size=(nodes, 8)) @ rng.normal(size=(8, 24))
    )
    same_class = np.argsort(y, kind="stable")
    np.savez(tmp_path / "graph.npz", edges=np.stack([same_class[:-1], same_class[1:]]), x=x, y=y)
    params = {"distill.nodes": 9, "distill.epochs": 0, "evaluate.epochs": 150, "evaluate.width": 32}
    plain, chosen = (by_stage(str(tmp_path / "graph.npz"), params | more) for more in (ALONE, {}))
    assert chosen["centres"].metrics["centres_are_fitted"] == 1
    assert chosen["evaluate"].metrics["test_accuracy"] > plain["evaluate"].metrics["test_accuracy"] + 0.1


def test_a_distillation_that_ruins_its_start_is_not_kept():
    params = {"distill.nodes": 12, "distill.epochs": 40, "distill.feature_lr": 1000, "evaluate.epochs": 1}
    found = by_stage("demo", params | {"centres.kind": "plain"})
    assert found["distill"].metrics["kept_step"] == 0
    assert torch.equal(load(bytes(found["distill"].tensors))["x"], load(bytes(found["centres"].tensors))["x"])


def test_each_member_keeps_its_own_best_step_of_those_that_were_reached():
    small, trainer = problem(seeds=(0, 1)), Trainer(Runtime(Members([0, 1])))
    y = torch.arange(3).repeat(2, 1)
    right = torch.stack([torch.tensor(DATA.x[DATA.y == label]).mean(0) for label in range(3)])
    wrong = right.roll(1, 0)
    by_step = {0: torch.stack([right, wrong]), 5: torch.stack([wrong, right])}
    snapshots = Snapshots(lambda step: (torch.eye(3).repeat(2, 1, 1), by_step[step]), y, [0, 10])
    trainer.runtime.clock.device_epoch.fill_(5)
    graphs, steps = snapshots.best(trainer, small)
    assert steps == [0, 5] and all(torch.equal(graph.x, right) for graph in graphs)


def test_with_its_choices_fixed_the_graph_owes_nothing_to_validation_labels(graph, tmp_path):
    params = DISTILL | {"centres.kind": "direction", "centres.stretch": "none", "distill.keep": "last"}
    changed = save_graph(tmp_path / "changed.npz", np.where(DATA.roles > 1, (DATA.y + 1) % 3, DATA.y))
    assert torch.equal(small_graph(graph, params)["x"], small_graph(changed, params)["x"])


@pytest.mark.parametrize(
    ("method", "params"),
    [("gdem", DISTILL), ("sfgc", SFGC), ("sgdd", {"sgdd.epochs": 2, "sgdd.outer_steps": 2}), ("gecc", {})],
)
def test_an_inductive_graph_owes_nothing_to_test_nodes(method, params, tmp_path):
    noisy = np.where((DATA.roles == 3)[:, None], DATA.x[::-1], DATA.x)
    paths = [with_features(tmp_path / f"{name}.npz", x) for name, x in (("real", DATA.x), ("noisy", noisy))]
    real, other = (small_graph(path, params | {"data.setting": "inductive"}, method) for path in paths)
    assert torch.equal(real["x"], other["x"]) and torch.equal(real["adjacency"], other["adjacency"])


@pytest.mark.parametrize("edges", [np.zeros((2, 0), int), np.array([[0, 2], [1, 3]])], ids=["no edges", "two edges"])
def test_centres_take_a_graph_with_hardly_any_edges_and_repeated_rows(edges, tmp_path):
    y = np.arange(60) % 3
    np.savez(tmp_path / "graph.npz", edges=edges, x=np.eye(4)[y] + np.eye(4)[3] * (np.arange(60) % 2)[:, None], y=y)
    found = by_stage(str(tmp_path / "graph.npz"), DISTILL | {"distill.nodes": 50, "evaluate.epochs": 50})
    assert found["evaluate"].metrics["test_accuracy"] == 1
