"""The heterophily benchmark's graphs. They are undirected, and their files hold each edge once."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from dglmodels.data.arrays import read_npz
from dglmodels.data.edges import BACKWARD, FORWARD, Edges
from dglmodels.data.graph import GraphData


def read(path: Path) -> GraphData:
    data = read_npz(path)
    both_ways = np.full(data.edges.shape[1], FORWARD | BACKWARD, dtype=np.uint8)
    return replace(data, links=Edges(data.edges, both_ways), notes=())
