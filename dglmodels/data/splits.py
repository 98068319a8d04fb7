"""Which nodes train, validate and test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

PER_CLASS = 20
_MOST_HELD_OUT = 1500


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def is_labelled(y: np.ndarray) -> np.ndarray:
    first = y if y.ndim == 1 else y[:, 0]
    known: np.ndarray = ~np.isnan(first) if y.dtype.kind == "f" else first >= 0
    return known


def make_split(
    kind: str,
    y: np.ndarray,
    roles: np.ndarray | None,
    seed: int,
    test_seed: int | None = None,
    shares: tuple[float, float] = (0.6, 0.2),
) -> Split:
    """`given` follows the data: of its S splits, that with the number `seed` modulo S.

    `random` gives training and validation their `shares` of the labelled nodes. `per_class` trains on 20 a class, and
    divides the rest 1:2 between validation and test, up to 500 and 1,000 nodes. Both keep the classes' proportions.
    With `test_seed`, the test nodes are those of that seed, and `seed` draws the other two parts from the rest.
    """
    if kind == "given":
        if roles is None:
            raise ValueError("this data set has no split of its own")
        stored = np.atleast_2d(roles)
        return Split(*(np.flatnonzero(stored[seed % len(stored)] == role) for role in (1, 2, 3)))
    strata = _strata(y)
    order = np.random.default_rng([seed, 0x5B117]).permutation(np.flatnonzero(is_labelled(y)))
    labelled = len(order)
    test = None if test_seed is None else make_split(kind, y, roles, test_seed, shares=shares).test
    if test is not None:
        order = order[~np.isin(order, test)]
    if kind == "random":
        training, validating, testing = random_sizes(labelled, shares)
        train = _interleaved(order, strata)[:training]
    else:
        train = np.concatenate([order[y[order] == label][:PER_CLASS] for label in np.unique(y[order])])
        held_out = min(labelled - len(train), _MOST_HELD_OUT)
        validating, testing = held_out // 3, held_out - held_out // 3
    rest = _interleaved(order[~np.isin(order, train)], strata, first_go_first=False)
    test = rest[validating : validating + testing] if test is None else test
    return Split(np.sort(train), np.sort(rest[:validating]), np.sort(test))


def random_sizes(labelled: int, shares: tuple[float, float]) -> tuple[int, int, int]:
    training, before_test = (int(round(labelled * share, 6)) for share in (shares[0], sum(shares)))
    return training, before_test - training, labelled - before_test


def separate(pairs: np.ndarray, nodes: int, split: Split) -> np.ndarray:
    """Which edges the inductive setting keeps: those within the training, the validation or the test nodes."""
    roles = np.zeros(nodes, dtype=np.int8)
    roles[split.train], roles[split.val], roles[split.test] = 1, 2, 3
    is_within: np.ndarray = roles[pairs[0]] == roles[pairs[1]]
    return is_within


def _strata(y: np.ndarray) -> np.ndarray:
    """The groups whose proportions a split keeps. A node with several classes goes by its rarest."""
    if y.ndim == 1:
        return y
    if y.dtype.kind == "f":
        return np.zeros(len(y), dtype=np.int64)
    has_class = y > 0
    rarest: np.ndarray = np.where(has_class, has_class.sum(0), len(y) + 1).argmin(1)
    return np.where(has_class.any(1), rarest, y.shape[1])


def _interleaved(nodes: np.ndarray, strata: np.ndarray, first_go_first: bool = True) -> np.ndarray:
    """The nodes in an order of which every stretch has the strata's proportions. Each stratum keeps its own order.

    With `first_go_first` the order starts with one node of each stratum, so that even the smallest is trained on.
    """
    own = strata[nodes]
    sizes = np.bincount(own)
    by_stratum = np.argsort(own, kind="stable")
    rank = np.empty(len(nodes))
    rank[by_stratum] = np.arange(len(nodes)) - (np.cumsum(sizes) - sizes)[own[by_stratum]]
    position = (rank + 0.5) / sizes[own]
    if first_go_first:
        position[rank == 0] = 0
    ordered: np.ndarray = nodes[np.argsort(position, kind="stable")]
    return ordered
