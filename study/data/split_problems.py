"""Why a data set cannot be split as a configuration asks."""

from __future__ import annotations

from collections.abc import Iterator

from dglmodels.data.splits import PER_CLASS, random_sizes
from dglmodels.metrics import CLASSIFICATION
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo


def split_problems(params: Config, info: DataInfo) -> Iterator[str]:
    kind = params["data.split"]
    if kind == "given" and not info.split_sizes:
        yield "the data has no split of its own; use random or per_class"
    elif kind == "random":
        shares = params["data.train_share"], params["data.val_share"]
        if sum(shares) >= 1:
            yield f"the shares {shares[0]:g} and {shares[1]:g} leave no test nodes"
        elif not all(random_sizes(info.labelled, shares)):
            yield f"at these shares, {info.labelled} labelled nodes leave the training, validation or test nodes empty"
    elif kind == "per_class" and info.learning_task != CLASSIFICATION:
        yield f"it needs one class for each node, and the task is {info.learning_task}"
    elif kind == "per_class":
        smallest = min(info.class_sizes, key=info.class_sizes.__getitem__)
        if info.class_sizes[smallest] < PER_CLASS:
            yield f"it takes {PER_CLASS} nodes of each class, and class {smallest!r} has {info.class_sizes[smallest]}"
        elif info.labelled < PER_CLASS * info.classes + 3:
            yield f"{PER_CLASS} nodes of each class leave none for validation and test"
