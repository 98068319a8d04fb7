"""Which nodes train, validate and test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

PER_CLASS = 20


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def make_split(kind: str, y: np.ndarray, roles: np.ndarray | None, seed: int, test_seed: int | None = None) -> Split:
    """`given` follows the data. `random` is 60/20/20 of the labelled nodes. `per_class` trains on 20 a class, and
    divides the rest 1:2 between validation and test, up to 500 and 1,000 nodes.

    With `test_seed`, the test nodes are those of that seed, and `seed` draws the other two parts from the rest.
    """
    if kind == "given":
        if roles is None:
            raise ValueError("this data set has no split of its own")
        return Split(*(np.flatnonzero(roles == role) for role in (1, 2, 3)))
    order = np.random.default_rng([seed, 0x5B117]).permutation(np.flatnonzero(y >= 0))
    labelled = len(order)
    test = None if test_seed is None else make_split(kind, y, roles, test_seed).test
    if test is not None:
        order = order[~np.isin(order, test)]
    if kind == "random":
        train = order[: labelled * 3 // 5]
        held_out, validating = labelled - len(train), labelled * 4 // 5 - len(train)
    else:
        train = np.concatenate([order[y[order] == label][:PER_CLASS] for label in np.unique(y[order])])
        held_out = min(labelled - len(train), 1500)
        validating = held_out // 3
    rest = order[~np.isin(order, train)]
    return Split(
        np.sort(train), np.sort(rest[:validating]), np.sort(rest[validating:held_out] if test is None else test)
    )


def split_problem(kind: str, class_sizes: dict[str, int], has_roles: bool) -> str | None:
    """Why `make_split` cannot serve, if it cannot."""
    if kind == "given" and not has_roles:
        return "the data has no split of its own; use random or per_class"
    labelled = sum(class_sizes.values())
    if kind == "random" and labelled < 5:
        return f"a random split needs at least 5 labelled nodes, and there are {labelled}"
    if kind == "per_class":
        smallest = min(class_sizes, key=class_sizes.__getitem__)
        if class_sizes[smallest] < PER_CLASS:
            return f"it takes {PER_CLASS} nodes of each class, and class {smallest!r} has {class_sizes[smallest]}"
        if labelled < PER_CLASS * len(class_sizes) + 3:
            return f"{PER_CLASS} nodes of each class leave none for validation and test"
    return None


def separate(edges: np.ndarray, nodes: int, split: Split) -> np.ndarray:
    """The inductive setting: only the edges within the training, the validation or the test nodes."""
    roles = np.zeros(nodes, dtype=np.int8)
    roles[split.train], roles[split.val], roles[split.test] = 1, 2, 3
    within: np.ndarray = edges[:, roles[edges[0]] == roles[edges[1]]]
    return within
