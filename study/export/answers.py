"""A model's answers, as the columns of a table."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np


def class_texts(classes: np.ndarray, names: Sequence[str]) -> list[str]:
    """For class numbers [N], or for marks [N, C] where a node has several classes."""
    if classes.ndim == 1:
        return [names[number] for number in classes]
    return ["|".join(compress(names, marks)) for marks in classes]
