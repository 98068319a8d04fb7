"""The keys of a study file. Parameters are checked apart, against the methods."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool

from dglmodels.metrics import LEARNING_TASKS, METRICS


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple) else [value]


Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Count = Annotated[int, BeforeValidator(_no_flag), Field(ge=1)]
Seed = Annotated[int, BeforeValidator(_no_flag), Field(ge=0, lt=2**31)]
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
    low: Annotated[float, BeforeValidator(_no_flag), Field(allow_inf_nan=False)]
    high: Annotated[float, BeforeValidator(_no_flag), Field(allow_inf_nan=False)]
    log: bool = False
    step: float | None = Field(default=None, gt=0)


class Search(Section):
    trials: Count = Field(description="For each grid point and variant; pruned trials count")
    space: dict[str, Any] = Field(
        min_length=1, description="A range, a list of choices, or null for the declared range"
    )
    confirm_seeds: Count | None = Field(default=None, description="Fresh seeds for the winner and the base")
    batch: Count = Field(default=8, description="Trials asked for at once")
    sampler: Annotated[Literal["tpe", "random", "qmc", "cmaes", "gp", "nsga2"], Lowered] = Field(
        default="tpe", description="tpe, random, qmc, cmaes, gp or nsga2"
    )
    seed: Seed = Field(default=0, description="The sampler's seed")
    timeout: float | None = Field(default=None, gt=0, description="Seconds after which no new round starts")
    prune_after: Count | None = Field(
        default=None, description="Drop trials that are under the median after this many seeds"
    )
    objectives: dict[str, Annotated[Literal["maximize", "minimize"], Lowered]] | None = Field(
        default=None, min_length=1, description="Metrics or numeric parameters; the first picks the winner"
    )

    def fresh_seeds(self, seeds: int) -> int:
        return self.confirm_seeds or seeds

    def most_cells(self, seeds: int) -> int:
        """Of one search: its trials, then the winner and the base."""
        return self.trials * seeds + 2 * self.fresh_seeds(seeds)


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
    max_cells: Count = Field(default=100_000, description="A larger study is refused")
