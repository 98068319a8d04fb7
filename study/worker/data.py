"""A worker's data: stored arrays as tensors on its device, kept from one pack to the next."""

from __future__ import annotations

import json
import warnings
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.data.edges import Edges
from dglmodels.data.scaling import Matrix, Scaling
from dglmodels.data.splits import Split, make_split, separate
from dglmodels.nn.features import Features, as_features
from dglmodels.nn.graph import Graph
from study.parcel import DataSpec, Fetch

_KEPT = 6


class DataCache:
    def __init__(self, fetch: Fetch) -> None:
        self.fetch = fetch
        self._kept: OrderedDict[object, tuple[Any, int]] = OrderedDict()

    def clear(self) -> None:
        self._kept.clear()

    def y(self, spec: DataSpec) -> np.ndarray:
        return self._keep(spec.arrays["labels"], lambda: np.array(self.fetch(spec.arrays["labels"])["y"]))

    def split(self, spec: DataSpec) -> Split:
        assert spec.split
        return make_split(
            spec.split.kind,
            self.y(spec),
            self._roles(spec),
            spec.split.seed or 0,
            spec.split.test_seed,
            spec.split.shares,
        )

    def graph(self, spec: DataSpec, device: torch.device) -> Graph:
        def build() -> Graph:
            stored = self.fetch(spec.arrays["edges"])
            extras = {
                part: self.fetch(spec.arrays[part])[part] for part in spec.arrays.keys() & {"directions", "weights"}
            }
            edges, nodes, direction = Edges(stored["edges"], **extras), int(stored["nodes"][0]), str(spec.direction)
            if spec.inductive:
                edges = edges.only(separate(edges.pairs, nodes, self.split(spec)))
            return Graph(edges.adjacency(nodes, direction), device, direction)

        parts = tuple(spec.arrays.get(part) for part in ("edges", "directions", "weights"))
        return self._keep((parts, spec.direction, _split_key(spec) if spec.inductive else None, device), build)

    def features(self, spec: DataSpec, device: torch.device) -> Features:
        def build() -> Features:
            x = self.scaling(spec).scale(self._raw_features(spec))
            return as_features(x, device)

        fitted_on = _split_key(spec) if spec.features_follow_split else spec.arrays.get("roles")
        return self._keep((spec.arrays["features"], spec.normalize, fitted_on, device), build)

    def scaling(self, spec: DataSpec) -> Scaling:
        """Where it can, it goes by the data's one split or by all nodes, so that all seeds share their features."""
        roles, rows = self._roles(spec), None
        if spec.features_follow_split:
            rows = self.split(spec).train
        elif roles is not None and roles.ndim == 1:
            rows = np.flatnonzero(roles == 1)
        return Scaling.fit(str(spec.normalize), self._raw_features(spec), rows)

    def text(self, spec: DataSpec, device: torch.device) -> Tensor:
        def build() -> Tensor:
            # Shared with Ray's object store and only read, since a copy may not fit.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                return torch.from_numpy(self.fetch(spec.arrays["text"])["x"]).to(device)

        return self._keep((spec.arrays["text"], device), build)

    def texts(self, spec: DataSpec) -> tuple[str, ...]:
        key = spec.arrays["texts"]
        return self._keep(key, lambda: tuple(json.loads(self.fetch(key)["json"].tobytes())))

    def _raw_features(self, spec: DataSpec) -> Matrix:
        arrays = self.fetch(spec.arrays["features"])
        if "x" in arrays:
            return np.asarray(arrays["x"], dtype=np.float32)
        return sp.csr_array((arrays["values"], arrays["indices"], arrays["starts"]), tuple(arrays["shape"]), copy=True)

    def _roles(self, spec: DataSpec) -> np.ndarray | None:
        if "roles" not in spec.arrays:
            return None
        return self._keep(spec.arrays["roles"], lambda: np.array(self.fetch(spec.arrays["roles"])["roles"]))

    def _keep[Value](self, key: object, build: Callable[[], Value]) -> Value:
        """A tensor that a stage has written to is built again."""
        if key not in self._kept or _writes(self._kept[key][0]) != self._kept[key][1]:
            built = build()
            self._kept[key] = built, _writes(built)
        self._kept.move_to_end(key)
        while len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        value: Value = self._kept[key][0]
        return value


def _split_key(spec: DataSpec) -> object:
    return spec.split, spec.arrays["labels"], spec.arrays.get("roles")


def _writes(value: object) -> int:
    return value._version if isinstance(value, Tensor) else 0
