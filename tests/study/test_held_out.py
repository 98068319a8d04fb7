"""A search never sees its test nodes."""

import numpy as np
import pandas as pd
import pytest

import study
from dglmodels.data.demo import generate
from dglmodels.data.splits import make_split
from study.report.tables import study_tables
from tests.study.helpers import train_here

DATA = generate(nodes=300, edges=700, classes=3, words=40)


@pytest.mark.parametrize("kind", ["random", "per_class"])
@pytest.mark.parametrize("nodes", [90, 4000])
def test_seeds_redraw_only_training_and_validation_nodes(kind, nodes):
    y = np.where(np.arange(nodes) % 10, np.arange(nodes) % 3, -1)
    plain = make_split(kind, y, None, 0)
    splits = [make_split(kind, y, None, seed, test_seed=0) for seed in range(6)]
    for split in splits:
        assert np.array_equal(split.test, plain.test)
        assert (len(split.train), len(split.val)) == (len(plain.train), len(plain.val))
        everything = np.concatenate([split.train, split.val, split.test])
        assert len(set(everything)) == len(everything) and (y[everything] >= 0).all()
    assert len({tuple(split.val) for split in splits}) == 6


@pytest.mark.parametrize("kind", ["random", "per_class"])
def test_the_test_labels_change_nothing_but_the_test_scores(kind, tmp_path, monkeypatch):
    test = make_split(kind, DATA.y, None, 0).test
    changed = DATA.y.copy()
    changed[test] = (changed[test] + 1) % 3
    # A draw goes by the classes, so the changed labels would pick other test nodes.
    monkeypatch.setattr("study.worker.data.make_split", lambda kind, y, *rest: make_split(kind, DATA.y, *rest))
    found = []
    for name, y in (("real", DATA.y), ("changed", changed)):
        np.savez(tmp_path / f"{name}.npz", edges=DATA.edges, x=DATA.x, y=y)
        params = {"data.split": kind, "backbone": {"width": 8, "epochs": 10}}
        source = {"method": "supervised", "dataset": str(tmp_path / f"{name}.npz"), "seeds": 2, "params": params}
        found.append(train_here(source | {"search": {"trials": 3, "space": ["backbone.lr"]}}, tmp_path / name))
    columns = ["role", "trial", "seed", "backbone.lr", "val_accuracy", "best_epoch"]
    pd.testing.assert_frame_equal(found[0].cells[columns], found[1].cells[columns])
    assert not found[0].cells.test_accuracy.equals(found[1].cells.test_accuracy)
    assert "says nothing about other test nodes" in study_tables(found[0])[0].caption


def test_the_split_cannot_be_searched():
    source = {"method": "supervised", "dataset": "demo", "search": {"trials": 2, "space": ["data.split"]}}
    with pytest.raises(study.StudyError, match="another's test nodes"):
        study.plan(source)
