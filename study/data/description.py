"""What planning and the user are told of a data set, when it is first read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dglmodels.data.components import largest_component, one_way_adjacency
from dglmodels.data.features import FeatureRecipe, has_units
from dglmodels.data.graph import GraphData
from dglmodels.data.scaling import Matrix, count_empty
from dglmodels.data.splits import is_labelled
from dglmodels.metrics import REGRESSION
from dglmodels.spec.method import DataInfo

_POSITIVE_NAMES = ("1", "true", "yes", "positive")
_MOST_NAMED = 8


def describe(data: GraphData, x: Matrix, recipe: FeatureRecipe) -> DataInfo:
    labelled = is_labelled(data.y)
    stored_splits = [] if data.roles is None else list(np.atleast_2d(data.roles))
    return DataInfo(
        name="",
        nodes=data.nodes,
        edges=data.edges.shape[1],
        features=x.shape[1],
        filled=int(x.size),
        features_vary=bool((x.max(axis=0) != x.min(axis=0)).sum()),
        features_have_units=has_units(x, recipe),
        features_are_structural=recipe.structural,
        empty_values=count_empty(x),
        largest_component=len(largest_component(one_way_adjacency(data.edges, data.nodes))),
        has_weights=data.links.weights is not None,
        learning_task=data.task,
        labelled=int(labelled.sum()),
        class_sizes=dict(zip(data.class_names, _class_sizes(data, labelled).tolist())),
        positive_class=_positive_class(data),
        stored_splits=[np.bincount(roles, minlength=4)[1:].tolist() for roles in stored_splits],
        has_texts=data.texts is not None,
        text_width=None if data.text is None else data.text.shape[1],
    )


def notes_on(data: GraphData, info: DataInfo) -> Iterator[str]:
    yield from data.notes
    if info.features_are_structural:
        yield "the nodes have no features, so they get structural ones: their degrees and their place in the graph"
    if info.empty_values:
        yield f"{info.empty_values:,} empty feature values are filled with their column's mean over the training nodes"
    if len(info.stored_splits) > 1:
        yield f"it has {len(info.stored_splits)} splits, and seed s takes split s modulo {len(info.stored_splits)}"
    yield from _untrained_classes(data)


def _class_sizes(data: GraphData, nodes: np.ndarray) -> np.ndarray:
    if data.task == REGRESSION:
        return np.zeros(0, dtype=np.int64)
    y = data.y[nodes]
    sizes: np.ndarray = np.bincount(y, minlength=len(data.class_names)) if y.ndim == 1 else y.sum(0)
    return sizes


def _positive_class(data: GraphData) -> int:
    """Of two classes, the one that is named 1 or true, and otherwise the rarer."""
    if len(data.class_names) != 2:
        return 1
    for number in (1, 0):
        if data.class_names[number].casefold() in _POSITIVE_NAMES and data.class_names != ("1", "2"):
            return number
    first, second = _class_sizes(data, is_labelled(data.y) if data.roles is None else np.atleast_2d(data.roles)[0] == 1)
    return 0 if first < second else 1


def _untrained_classes(data: GraphData) -> Iterator[str]:
    if data.roles is None:  # a drawn split trains on every class
        return
    stored = np.atleast_2d(data.roles)
    is_absent: Any = np.array([_class_sizes(data, roles == 1) == 0 for roles in stored]).any(0)
    names = [repr(name) for name, absent in zip(data.class_names, is_absent) if absent]
    if names:
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        where = "the data's own split" if len(stored) == 1 else "some of the data's own splits"
        yield f"in {where} no training node has the class {', '.join(names[:_MOST_NAMED])}{more}"
