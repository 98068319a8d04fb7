"""The keys of a study file. Parameters are checked apart, against the methods."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictBool

from dglmodels.metrics import LEARNING_TASKS, METRICS


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple) else [value]


def _pairs(value: Any) -> Any:
    """One pair needs no list around it."""
    if value is None or (isinstance(value, str) and value.strip().lower() == "all"):
        return value and "all"
    is_one_pair = isinstance(value, list) and not any(isinstance(item, list) for item in value)
    pairs = [value] if is_one_pair and value else value
    if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError("must be `all`, or a list of pairs such as [[joint, shuffled]]")
    return [[dict(side) if isinstance(side, Mapping) else str(side) for side in pair] for pair in pairs]


Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Count = Annotated[int, BeforeValidator(_no_flag), Field(ge=1)]
Seed = Annotated[int, BeforeValidator(_no_flag), Field(ge=0, lt=2**31)]
Number = Annotated[float, BeforeValidator(_no_flag), Field(allow_inf_nan=False)]
Names = Annotated[list[str], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Tables(Section):
    path: str = Field(description="The folder of the node and edge tables, or an .npz or .bin file")
    name: str | None = Field(default=None, description="What results call it")
    nodes: str | None = Field(default=None, description="The node table's file name")
    edges: str | None = Field(default=None, description="The edge table's file name")
    id: str | None = Field(default=None, description="The id column; default `id`")
    features_file: str | None = Field(
        default=None, description="Sparse features: JSON of each id's indices, or SciPy's .npz"
    )
    task: Annotated[Literal[*LEARNING_TASKS], Lowered] | None = Field(  # type: ignore[valid-type]
        default=None, description="classification, multilabel or regression"
    )
    label: str | list[str] | None = Field(
        default=None, description="The label column, or a 0/1 column for each class; default `label`"
    )
    unlabelled: Names | None = Field(default=None, description="Labels that mean no label, as an empty field does")
    split: str | list[str] | None = Field(
        default=None, description="The split column, or several; default `split`, if there is one"
    )
    text: Names | None = Field(default=None, description="Text columns, which are joined; default `text`")
    features: Names | None = Field(
        default=None, description="Default: every other column of numbers, dates or categories"
    )
    categories: Names | None = Field(
        default=None, description="The columns of categories, such as codes. Default: those of repeated words"
    )
    source: str | None = Field(default=None, description="An edge's first column; default `source`")
    target: str | None = Field(default=None, description="Its second; default `target`")
    weight: StrictBool | str | None = Field(
        default=None, description="The edges' weight column, or false for none; default `weight`"
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark, where the file is ambiguous")


class Bounds(Section):
    low: Number
    high: Number
    log: bool = False
    step: float | None = Field(default=None, gt=0)


class Limit(Section):
    at_least: Number | None = None
    at_most: Number | None = None

    def excess(self, value: float) -> float:
        """How far the value lies beyond the limit, as a share of it: at most 0 where it is within."""
        bounds = [(sign, bound) for sign, bound in ((-1, self.at_least), (1, self.at_most)) if bound is not None]
        return max(sign * (value - bound) / (abs(bound) or 1) for sign, bound in bounds)


GENERATIONAL_SAMPLERS = ("cmaes", "nsga2")
BLIND_SAMPLERS = ("random", "qmc")
"""They learn nothing from results."""


class Search(Section):
    trials: Count | None = Field(
        default=None, description="For each grid point and variant. The base, kept and pruned trials count"
    )
    space: dict[str, Any] = Field(
        min_length=1, description="A range, a list of choices, or null for the declared range"
    )
    timeout: Annotated[Number, Field(gt=0)] | None = Field(
        default=None, description="Seconds within which the search aims to end. It can stand in for `trials`"
    )
    confirm_seeds: Count | None = Field(default=None, description="Fresh seeds for the winner and the base")
    halving: bool | None = Field(
        default=None, description="Stop poor trials early, over epochs and seeds. Default: true, without `prune_after`"
    )
    prune_after: Count | None = Field(
        default=None, description="Instead, drop trials that are under the median after this many whole seeds"
    )
    start_from: Annotated[list[dict[str, Any]], BeforeValidator(_listed)] = Field(
        default=[], description="Settings to try first, after the base"
    )
    borrow: bool = Field(default=True, description="Learn from other studies' stored results that lie in the space")
    batch: Count | None = Field(default=None, description="Trials in a round. Default: 4, or what fills the hardware")
    sampler: Annotated[Literal["tpe", "random", "qmc", "cmaes", "gp", "nsga2"], Lowered] = Field(
        default="tpe", description="tpe, random, qmc, cmaes, gp or nsga2"
    )
    seed: Seed = Field(default=0, description="The sampler's seed")
    objectives: dict[str, Annotated[Literal["maximize", "minimize"], Lowered]] | None = Field(
        default=None, min_length=1, description="Metrics or numeric parameters; the first picks the winner"
    )
    constraints: dict[str, Limit] = Field(
        default={}, description="For metrics or numeric parameters, `at_least` or `at_most`"
    )

    @property
    def halves(self) -> bool:
        return self.prune_after is None if self.halving is None else self.halving

    @property
    def unfinished_rounds(self) -> int | None:
        """How many may still train when the next is asked for. None is any number."""
        if self.sampler in BLIND_SAMPLERS and self.timeout is None:
            return None
        return 0 if self.sampler in GENERATIONAL_SAMPLERS else 1

    def fresh_seeds(self, seeds: int) -> int:
        return self.confirm_seeds or seeds

    def most_cells(self, seeds: int) -> int:
        """Of one search: its trials, then the winner and the base. A timeout alone promises only the base."""
        return (self.trials or 1) * seeds + 2 * self.fresh_seeds(seeds)


BUDGET_KEYS = ("trials", "confirm_seeds", "timeout")
"""The keys of a search that set its length, and leave its course as it is."""


def signs(objectives: Mapping[str, str]) -> list[int]:
    """For each objective, the factor that makes more of it better."""
    return [1 if direction == "maximize" else -1 for direction in objectives.values()]


class Report(Section):
    rows: Names | None = Field(default=None, description="Axes down the side. Any other that varies joins them")
    columns: Names | None = Field(default=None, description="Axes along the top")
    spread: Annotated[Literal["std", "interval", "none"], Lowered] = Field(
        default="interval", description="What follows the ±: interval, std or none"
    )
    across: str | None = Field(default=None, description="A column axis to add the mean and the spread across")
    metrics: Names | None = Field(
        default=None, description="A table for each; default: the study's metric on test nodes"
    )
    compare: Annotated[Any, AfterValidator(_pairs)] = Field(
        default=None, description="Further comparisons: `all`, or pairs such as `[[joint, shuffled]]`"
    )
    margin: Annotated[Number, Field(gt=0)] | None = Field(
        default=None, description="A difference under this does not matter: in points, or in the unit of an error"
    )


class StudyFile(Section):
    name: str | None = Field(default=None, description="Default: the file's stem")
    description: str | None = None
    extends: str | None = Field(default=None, description="Another study file to start from")
    method: str | None = None
    dataset: Any = Field(default=None, description="A name, a path, a mapping with column names, or a list of them")
    seeds: Count | Annotated[list[Seed], Field(min_length=1)] = 5
    metric: Annotated[Literal[*METRICS], Lowered] | None = Field(  # type: ignore[valid-type]
        default=None, description="Default: the data set's publisher's, or accuracy, micro_f1 or r2 by its task"
    )
    defaults: Annotated[Literal["reference", "own"], Lowered] = Field(
        default="reference",
        description="`own` gives each configuration its tuned or published defaults, and not those of the reference",
    )
    params: dict[str, Any] = Field(default={}, description="Fixed settings")
    grid: dict[str, Any] = Field(default={}, description="Every combination")
    sensitivity: dict[str, Any] = Field(default={}, description="One parameter at a time around the base")
    ablation: dict[str, dict[str, Any]] = Field(default={}, description="Named variants, each compared with the first")
    search: Search | None = None
    report: Report = Report()
    experiment: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        default=None, description="MLflow's experiment. Default: MLFLOW_EXPERIMENT_NAME, or else the study's name"
    )
    max_cells: Count = Field(default=100_000, description="A larger study is refused")
