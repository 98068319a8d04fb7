"""A data set's own splits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dglmodels.data.splits import is_labelled
from dglmodels.errors import DataError

ROLES = ("train", "val", "test")
"""A node's role is 1 + its index here, or 0 for none."""

Place = Callable[[int], str]
"""Says where a node stands in its file."""


def roles_from(source: object, splits: Mapping[str, Any], nodes: int, place: Place) -> np.ndarray:
    """Each node's role: [N], or for S splits [S, N]. `splits` holds node ids or masks, by role."""
    masks = {name: _masks(source, name, np.asarray(splits.get(name, ())), nodes) for name in ROLES}
    count = max(map(len, masks.values()))
    roles = np.zeros((count, nodes), dtype=np.int8)
    for role, (name, mask) in enumerate(masks.items(), 1):
        if len(mask) not in (1, count):  # WikiCS has one test mask for all its splits
            raise DataError(f"{source}: `{name}` has {len(mask)} masks, where another part has {count}")
        if len(clashes := np.argwhere(mask & (roles > 0))):
            split, node = clashes[0].tolist()
            both = f"both `{ROLES[roles[split, node] - 1]}` and `{name}`{_of_split(split, count)}"
            raise DataError(f"{source}, {place(node)}: this node is in {both}")
        roles[np.broadcast_to(mask, roles.shape)] = role
    return roles[0] if count == 1 else roles


def check_roles(source: object, roles: np.ndarray, y: np.ndarray, place: Place) -> None:
    stored = np.atleast_2d(roles)
    for split, own in enumerate(stored):
        which = _of_split(split, len(stored))
        for role, name in enumerate(ROLES, 1):
            if not (own == role).any():
                raise DataError(f"{source}: no node is in the `{name}` split{which}. Fill it, or leave all three out")
        if len(unlabelled := np.flatnonzero((own > 0) & ~is_labelled(y))):
            name = ROLES[own[unlabelled[0]] - 1]
            raise DataError(
                f"{source}, {place(int(unlabelled[0]))}: this node is in the `{name}` split{which} but has no label"
            )


def _of_split(split: int, count: int) -> str:
    return f" of number {split}" if count > 1 else ""


def _masks(source: object, name: str, members: np.ndarray, nodes: int) -> np.ndarray:
    """[S, N], from one list of node ids, or from masks along either axis."""
    is_mask = members.dtype.kind in "biuf" and np.isin(members, (0, 1)).all()
    if members.ndim in (1, 2) and nodes in members.shape and is_mask:
        masks = np.atleast_2d(members).astype(bool)
        return masks if masks.shape[1] == nodes else masks.T
    if members.ndim == 2 and 1 in members.shape:
        members = members.ravel()
    are_ids = members.ndim == 1 and members.dtype.kind in "iu" and ((members >= 0) & (members < nodes)).all()
    if members.size and not are_ids:
        raise DataError(
            f"{source}: `{name}` must hold node ids from 0 to {nodes - 1}, or masks of {nodes}; "
            f"it is {members.dtype} {members.shape}"
        )
    return np.bincount(members.ravel().astype(np.int64), minlength=nodes)[None] > 0
