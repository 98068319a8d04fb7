"""A method maps a configuration to a graph of stages."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

from dglmodels.metrics import CLASSIFICATION
from dglmodels.spec.config import Config
from dglmodels.spec.params import Param

DATA_PARTS = ("edges", "features", "labels", "text", "texts")
"""`text` are the nodes' text embeddings, and `texts` the texts themselves."""


@dataclass(frozen=True, kw_only=True)
class DataInfo:
    """What planning knows of a data set."""

    name: str
    nodes: int
    edges: int
    features: int
    filled: int
    """Stored feature values: fewer than nodes times features where they are sparse."""
    features_vary: bool
    """Whether any two nodes have different features."""
    features_have_units: bool
    """Whether they are quantities, and not words, categories or rows that are normalised already."""
    features_are_structural: bool
    """Whether they were made from the edges, for want of others."""
    empty_values: int
    largest_component: int
    """Its number of nodes. In the inductive setting, only training nodes and their edges count."""
    has_weights: bool
    learning_task: str
    labelled: int
    class_sizes: Mapping[str, int]
    positive_class: int
    """Of two classes, the one whose average precision counts."""
    stored_splits: Sequence[Sequence[int]]
    """For each of the data's own splits, its numbers of training, validation and test nodes."""
    has_texts: bool
    text_width: int | None
    """The width of the text embeddings that come with the data."""

    @property
    def classes(self) -> int:
        return len(self.class_sizes)

    @property
    def split_sizes(self) -> Sequence[int] | None:
        """Those of the first stored split."""
        return self.stored_splits[0] if self.stored_splits else None


@dataclass(frozen=True)
class Default:
    value: Any
    source: str
    """Where it comes from."""
    derived: bool = False
    """Whether it is merely computed from other values. Then it follows them through a sweep."""


@dataclass(frozen=True, kw_only=True)
class Cost:
    """A task's rough size, for `plan`, the progress bar and the choice of packs."""

    flops: float = 0
    """In matrix products at the study's precision."""
    exact_flops: float = 0
    """In products that are always float32."""
    values: float = 0
    """Numbers that pass through element-wise and sparse kernels."""
    calls: float = 0
    """Kernel calls."""
    memory: float = 0
    """Bytes at the peak."""

    def __add__(self, other: Cost) -> Cost:
        return Cost(**{name: value + vars(other)[name] for name, value in vars(self).items()})

    def then(self, later: Cost) -> Cost:
        """One after the other, in the same memory."""
        return replace(self + later, memory=max(self.memory, later.memory))

    def repeated(self, times: float) -> Cost:
        """The work adds up, and the memory is used again."""
        work = {name: value * times for name, value in vars(self).items() if name != "memory"}
        return Cost(**work, memory=self.memory)


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of a method. Its result is stored under a key made of all that it declares here."""

    name: str
    function: str
    """`module:function`, or in a user's method file just the name of a function there."""
    _: KW_ONLY
    reads: Sequence[str] = ()
    """Parameters, or sections of them such as `backbone`."""
    data: Sequence[str] = ("edges", "features", "labels")
    inputs: Sequence[str] = ()
    """Earlier stages. Those that do not run in a configuration are left out."""
    seeded: bool = True
    varies: Sequence[str] | None = None
    """The parameters that may differ within a pack. If given, the function takes a Pack and returns a list."""
    alone: Callable[[Config], bool] | None = None
    """Whether a configuration must train in a pack of one, although the stage has `varies`."""
    sharded: bool = False
    """Whether the nodes are dealt among several tasks. A later stage gets their tensors joined along the first axis."""
    when: Callable[[Config], bool] | None = None
    """Whether the stage runs in a configuration."""
    gpu: bool = True
    uses_metric: bool = True
    """Whether a stage that reads labels scores by the study's metric. If not, another metric does not retrain it."""
    analysis: bool = False
    """An analysis studies a finished model. A search runs it only for the winner and the base."""
    cost: Callable[[Config, DataInfo], Cost] | None = None
    epochs: str | None = None
    """The parameter that counts its epochs in the shared loop. If given, a search can pause the stage."""
    first_rung: float = 1 / 4
    """The share of those epochs after which good settings can be told from poor ones."""

    def reads_text(self, config: Config) -> bool:
        return "text" in self.data or ("features" in self.data and config["data.features"] == "text")

    def uses(self, param: str) -> bool:
        return any(param == name or param.startswith(f"{name}.") for name in self.reads)


@dataclass(frozen=True, eq=False)
class Method:
    """The last stage that runs, analyses aside, reports `val_accuracy`, `test_accuracy` and the other scores."""

    params: Sequence[Param]
    stages: Sequence[Stage]
    _: KW_ONLY
    help: str = ""
    defaults: Callable[[Config, DataInfo], Mapping[str, Default]] | None = None
    """Defaults that depend on the data or on the values that were given."""
    implied: Callable[[Collection[str]], Mapping[str, Default]] | None = None
    """Defaults for a whole study, from the names of all the parameters that it sets or varies."""
    problems: Callable[[Config, DataInfo], Iterable[str]] | None = None
    """Why a configuration is impossible."""
    export: str | None = None
    """A function like a stage's, from a Task with all stages as inputs and an ExportRequest to (suffix, bytes)."""
    export_types: Callable[[Config], Sequence[str]] | None = None
    """The suffixes that `export` can write for a configuration, the usual one first. Default: any."""
    is_control: Callable[[Config], bool] | None = None
    """Whether a configuration is only there to be compared with. `study export` passes it over."""
    learning_tasks: Sequence[str] = (CLASSIFICATION,)
    """Those that it can learn, of `classification`, `multilabel` and `regression`."""

    def __post_init__(self) -> None:
        seen: set[str] = set()
        for stage in self.stages:
            for name in set(stage.inputs) - seen:
                raise ValueError(f"stage {stage.name!r} takes {name!r}, which is no earlier stage")
            for part in set(stage.data) - set(DATA_PARTS):
                raise ValueError(f"stage {stage.name!r} asks for the data {part!r}; there are {', '.join(DATA_PARTS)}")
            for name in stage.reads:
                if not any(f"{param.name}.".startswith(f"{name}.") for param in self.params):
                    raise ValueError(f"stage {stage.name!r} reads {name!r}, which is no parameter of the method")
            if stage.epochs and not (stage.uses(stage.epochs) and any(p.name == stage.epochs for p in self.params)):
                raise ValueError(f"stage {stage.name!r} counts epochs by {stage.epochs!r}, which it does not read")
            if stage.sharded and (stage.varies is not None or stage.epochs):
                raise ValueError(f"stage {stage.name!r} is sharded, so it can have neither `varies` nor `epochs`")
            if stage.name in seen:
                raise ValueError(f"there are two stages named {stage.name!r}")
            seen.add(stage.name)
        for param in self.params:
            if not param.indirect and not self.readers[param.name]:
                raise ValueError(f"no stage reads the parameter {param.name!r}, so it could never act")

    @cached_property
    def readers(self) -> dict[str, list[Stage]]:
        return {param.name: [stage for stage in self.stages if stage.uses(param.name)] for param in self.params}
