"""Small graphs of the kinds that businesses have, as tables."""

import numpy as np
import pandas as pd

from tests.study.helpers import train_here

SAGE = {"backbone.model": "sage", "backbone.width": 32, "backbone.epochs": 80, "backbone.lr": 0.02}


def links(y, rng, degree=4, within=0.7):
    """Edges of which about the share `within` stay in their class."""
    by_class = np.argsort(y, kind="stable")
    source = rng.integers(len(y), size=degree * len(y))
    peer = by_class[rng.integers(*(np.searchsorted(y[by_class], y[source], side) for side in ("left", "right")))]
    target = np.where(rng.random(len(source)) < within, peer, rng.integers(len(y), size=len(source)))
    return pd.DataFrame({"source": source, "target": target})


def measurements(y, rng, noise):
    return pd.DataFrame(np.eye(6)[y] + noise * rng.normal(size=(len(y), 6))).add_prefix("m").round(4)


def save(folder, nodes, edges):
    folder.mkdir(parents=True, exist_ok=True)
    nodes.to_csv(folder / "nodes.csv", index_label="id")
    edges.to_csv(folder / "edges.csv", index=False)
    return str(folder)


def trained(tmp_path, dataset, params=None, **keys):
    source = {"name": "m", "method": "supervised", "dataset": dataset, "seeds": 1, "params": SAGE | (params or {})}
    return train_here(source | keys, tmp_path / "results", precision="float32")
