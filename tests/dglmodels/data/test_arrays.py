import dgl
import numpy as np
import pytest
import torch

from dglmodels.data import arrays
from dglmodels.data.loading import load
from dglmodels.errors import DataError
from tests.small import DATA

MASKS = {name: DATA.roles == role for role, name in enumerate(("train", "val", "test"), 1)}
WHOLE = {"edges": DATA.edges, "x": DATA.x, "y": DATA.y, "text": DATA.text, **MASKS}


def read(folder, **changes):
    np.savez(folder / "graph.npz", **{name: value for name, value in (WHOLE | changes).items() if value is not None})
    return load(folder / "graph.npz")


def assert_same(data):
    for name in ("edges", "x", "y", "text", "roles"):
        assert np.array_equal(getattr(data, name), getattr(DATA, name))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {name: np.flatnonzero(mask) for name, mask in MASKS.items()},
        {name: mask.astype(np.uint8) for name, mask in MASKS.items()},
        {"edges": DATA.edges.T.astype(float), "y": DATA.y[:, None] * 10.0},
        {"edges": None, "edge_index": DATA.edges, "y": np.array(["a", "b", "c"])[DATA.y]},
    ],
)
def test_the_usual_layouts_give_one_result(changes, tmp_path):
    assert_same(read(tmp_path, **changes))


def test_a_dgl_file(tmp_path):
    graph = dgl.graph(tuple(DATA.edges), num_nodes=DATA.nodes)
    fields = {"feat": DATA.x, "label": DATA.y, "text": DATA.text} | {f"{name}_mask": m for name, m in MASKS.items()}
    graph.ndata.update({name: torch.tensor(value) for name, value in fields.items()})
    dgl.save_graphs(str(tmp_path / "graph.bin"), [graph])
    assert_same(load(tmp_path / "graph.bin"))


def test_large_embeddings_are_read_in_half_precision(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "HALF_PRECISION_FROM", 100)
    assert np.array_equal(read(tmp_path).text, DATA.text.astype(np.float16))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": np.array([[0, 1, 2], [1, 500, 3]])}, r"graph.npz, edge 1: \[1, 500\] names a node outside 0 to 119"),
        ({"x": np.where(np.arange(120)[:, None] == 9, np.inf, DATA.x)}, r"graph.npz, node 9: `x` is inf in column 0"),
        ({"val": MASKS["val"] | MASKS["train"]}, r"graph.npz, node \d+: this node is in both `train` and `val`"),
        ({"test": np.zeros(0, int)}, r"no node is in the `test` split"),
        ({"y": DATA.y[:-1]}, r"y has 119, x has 120"),
        ({"y": DATA.y + 0.5}, r"node 0: the label 0.5 is not a whole number"),
        ({"edges": None}, r"no array `edges`"),
        ({"y": np.array([{}] * 120)}, r"cannot be read as an .npz of plain arrays"),
    ],
)
def test_bad_arrays_are_refused(changes, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read(tmp_path, **changes)
