"""A checked study."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

from dglmodels.errors import did_you_mean
from dglmodels.metrics import METRICS
from dglmodels.spec.params import Range
from study.errors import StudyError
from study.methods.lookup import NamedMethod
from study.spec import files, layers, yaml_file
from study.spec.checks import Checker, validated
from study.spec.document import SELECTORS, is_mapping_axis
from study.spec.files import SHIPPED
from study.spec.schema import Report, Search, StudyFile
from study.spec.study_metric import study_metric
from study.spec.yaml_file import Problems

_RESERVED_NAMES = ("store", "published", "mlartifacts")
_COST_METRICS = ("latency_ms", "latency_ratio", "training_seconds", "peak_memory_mb")
_FOLDER_NAME = re.compile(r"(?![.\s])[^/\\:\x00-\x1f]{1,100}(?<![.\s])")

Axis = list[dict[str, list[Any]]]
"""Alternatives, each the product of its lists. A plain axis has one alternative with one list."""


@dataclass(frozen=True, kw_only=True)
class Study:
    name: str
    source: str
    """How to name it to `study run` again."""
    folder: Path
    """What its paths are relative to."""
    document: dict[str, Any]
    description: str
    methods: Mapping[str, NamedMethod]
    base: dict[str, Any]
    """`params`, with `method` and `dataset` where they are fixed."""
    inherited: set[str]
    axes: dict[str, Axis]
    sensitivity: dict[str, list[Any]]
    ablation: dict[str, dict[str, Any]]
    search: Search | None
    space: dict[str, Range | list[Any]]
    seeds: list[int]
    metric: str
    own_defaults: bool
    report: Report
    max_cells: int

    @property
    def most_trials(self) -> int:
        """Of each search."""
        return (self.search.trials if self.search else None) or self.max_cells // len(self.seeds)

    @property
    def fresh_seeds(self) -> range:
        """Those on which a search confirms its winner."""
        first = max(self.seeds) + 1
        return range(first, first + (self.search.fresh_seeds(len(self.seeds)) if self.search else 0))

    @property
    def objectives(self) -> dict[str, str]:
        """A search's, with their directions."""
        if self.search and self.search.objectives:
            return dict(self.search.objectives)
        return {f"val_{self.metric}": "maximize" if METRICS[self.metric].sign > 0 else "minimize"}

    @cached_property
    def grid_columns(self) -> list[str]:
        return list(dict.fromkeys(name for axis in self.axes.values() for option in axis for name in option))

    @cached_property
    def varied(self) -> list[str]:
        """The columns that tell configurations apart."""
        names = list(self.grid_columns)
        names += [*self.sensitivity, *(name for variant in self.ablation.values() for name in variant), *self.space]
        first = ["dataset"]
        if "method" in names:
            first.append("method")
        if self.ablation:
            first.append("variant")
        return list(dict.fromkeys([*first, *names]))


def load_study(
    source: str | Path | Mapping[str, Any], overrides: Sequence[tuple[str, Any]] = (), folder: Path | None = None
) -> Study:
    """Raises one StudyError with all that is wrong. Nothing is expanded and no data is read.

    `folder` is what the paths in a mapping are relative to.
    """
    if isinstance(source, Mapping):
        shown, folder, name = "the study", folder or Path.cwd(), "study"
        problems = Problems(shown)
        raw = source
    else:
        path = files.find_file(source, Path.cwd())
        named = path.relative_to(SHIPPED) if path.is_relative_to(SHIPPED) else Path(path.name)
        shown, folder, name = str(source), path.parent, "-".join(named.with_suffix("").parts)
        problems = Problems(shown)
        raw = files.read(path, shown, problems)
        folder = Path.cwd() if path.is_relative_to(SHIPPED) else folder  # a shipped file has no paths, but --set may
    document, inherited = layers.compose(raw, folder, problems)
    for key, value in overrides:
        layers.override(document, key, value, problems)
    return _checked(document, inherited - {key for key, _ in overrides}, name, shown, folder, problems)


def parse_assignment(text: str, option: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise StudyError(f"{option} {text}: write KEY=VALUE")
    problems = Problems(option)
    parsed = yaml_file.parse(value, f"{option} {text}", problems, key)
    problems.raise_any()
    return key.strip(), parsed


def _checked(
    document: dict[str, Any], inherited: set[str], name: str, source: str, folder: Path, problems: Problems
) -> Study:
    file = validated(StudyFile, document, "", problems)
    checker = Checker(document, folder, problems)

    def section(*keys: str) -> dict[str, Any]:
        found: Any = document
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    for key in set(SELECTORS) & set(section("params")):
        problems.add(f"params.{key}", "belongs at the top of the file.")
    base = checker.settings("params", section("params"))
    axes: dict[str, Axis] = {}
    if isinstance(document.get("dataset"), list):
        axes["dataset"] = [{"dataset": checker.axis("", "dataset", document["dataset"])}]
    base |= checker.settings("", {key: document[key] for key in SELECTORS if key in document and key not in axes})
    owners = dict.fromkeys(axes, "dataset")
    for axis, values in section("grid").items():
        checked = checker.axis("grid", axis, values)
        axes[axis] = checked if is_mapping_axis(axis, values) else [{axis: checked}]
        for key in {key for option in axes[axis] for key in option}:
            if key in owners:
                problems.add(f"grid.{axis}", f"varies {key}, and so does `{owners[key]}`.")
            owners[key] = f"grid.{axis}"
    sensitivity = {key: checker.axis("sensitivity", key, values) for key, values in section("sensitivity").items()}
    variants = [key for key in section("ablation") if isinstance(document["ablation"][key], dict)]
    ablation = {key: checker.settings(f"ablation.{key}", section("ablation", key)) for key in variants}
    space = {key: checker.dimension(key, given) for key, given in section("search", "space").items()}
    for path, keys in (("sensitivity", sensitivity), ("search.space", space)):
        for key in keys.keys() & owners.keys():
            problems.add(f"{path}.{key}", f"is also varied by `{owners[key]}`.")
    for key in space.keys() & {"data.split", "data.test_seed", "data.train_share", "data.val_share"}:
        problems.add(
            f"search.space.{key}", "would let one trial validate on another's test nodes. Put it under `grid`."
        )
    for key in ("objectives", "constraints"):
        for goal in map(str, section("search", key)):
            checker.goal(f"search.{key}", goal)
            if goal in _COST_METRICS:
                base.setdefault("analysis.cost", True)
            elif goal == "new_node_ms":
                base.setdefault("analysis.new_node", True)
    if sensitivity and (ablation or space):
        problems.add("sensitivity", "cannot stand beside `ablation` or `search`; give it a file of its own.")
    for key in SELECTORS:
        in_grid = any(all(key in option for option in axis) for axis in axes.values())
        if not (key in base or in_grid or (ablation and all(key in variant for variant in ablation.values()))):
            problems.add(key, "is needed.")
    name = file.name if file and file.name is not None else name
    if not _FOLDER_NAME.fullmatch(name) or name.lower() in _RESERVED_NAMES or name.lower().startswith("mlflow.db"):
        rule = f"must be a plain folder name of up to 100 characters, other than {', '.join(_RESERVED_NAMES)}."
        problems.add("name", rule, name)
    given = [base, *ablation.values()]
    varied: list[Mapping[str, Any]] = [sensitivity, space, *(option for axis in axes.values() for option in axis)]
    datasets = [each["dataset"] for each in given if "dataset" in each]
    datasets += [dataset for each in varied if isinstance(listed := each.get("dataset"), list) for dataset in listed]
    metric = study_metric(file.metric, datasets, problems) if file else ""
    search = file.search if file else None
    if file and search:
        _check_search(search, _seed_count(file), space, problems)
        starts = [checker.settings("search.start_from", settings) for settings in search.start_from]
        search = search.model_copy(update={"start_from": starts})
    if file:
        _check_size(file, axes, problems)
    problems.raise_any()
    assert file
    study = Study(
        name=name,
        source=source,
        folder=folder,
        document=document,
        description=file.description or "",
        methods=checker.methods,
        base=base,
        inherited=inherited,
        axes=axes,
        sensitivity=sensitivity,
        ablation=ablation,
        search=search,
        space=space,
        seeds=list(range(file.seeds)) if isinstance(file.seeds, int) else file.seeds,
        metric=metric,
        own_defaults=file.defaults == "own",
        report=file.report,
        max_cells=file.max_cells,
    )
    _check_report(study, problems)
    problems.raise_any()
    return study


def _seed_count(file: StudyFile) -> int:
    return file.seeds if isinstance(file.seeds, int) else len(file.seeds)


def _check_search(search: Search, seeds: int, space: Mapping[str, Any], problems: Problems) -> None:
    has_several_objectives = len(search.objectives or ()) > 1
    if search.trials is None and search.timeout is None:
        problems.add("search.trials", "is needed, or else `timeout`.")
    if search.prune_after and (search.prune_after >= seeds or has_several_objectives):
        rule = f"needs one objective, and must be under the {seeds} seeds."
        problems.add("search.prune_after", rule, search.prune_after)
    if search.prune_after and search.halving:
        problems.add("search.prune_after", "is another way to stop trials than `halving`; keep one of them.")
    if search.sampler == "cmaes" and has_several_objectives:
        problems.add("search.sampler", "takes only one objective.", search.sampler)
    if search.trials and len(search.start_from) >= search.trials:
        problems.add("search.trials", "must leave room for the base and all of `start_from`.", search.trials)
    for name in {name: None for settings in search.start_from for name in settings if name not in space}:
        problems.add(f"search.start_from.{name}", f"is not in `search.space`.{did_you_mean(name, space)}")
    for name, limit in search.constraints.items():
        if limit.at_least is None and limit.at_most is None:
            problems.add(f"search.constraints.{name}", "needs `at_most` or `at_least`.")
        elif limit.at_least is not None and limit.excess(limit.at_least) > 0:
            problems.add(f"search.constraints.{name}", "`at_least` is more than `at_most`.")


def _check_size(file: StudyFile, axes: Mapping[str, Axis], problems: Problems) -> None:
    seeds = _seed_count(file)
    if isinstance(file.seeds, list) and len(set(file.seeds)) < seeds:
        problems.add("seeds", "lists a seed twice.", file.seeds)
    cells = seeds * (1 + sum(len(values) for values in file.sensitivity.values() if isinstance(values, list)))
    if file.search:
        cells = file.search.most_cells(seeds)
    cells *= max(len(file.ablation), 1)
    cells *= prod(sum(prod(map(len, option.values())) for option in axis) for axis in axes.values())
    if cells > file.max_cells:
        problems.add("max_cells", f"the study has {cells:,} cells. Shrink it, or raise this limit.", file.max_cells)


def _check_report(study: Study, problems: Problems) -> None:
    report = study.report
    known = [*study.varied, "method"]
    for key, names in (("rows", report.rows), ("columns", report.columns)):
        for name in names or ():
            if name not in known and name not in study.base:
                problems.add(f"report.{key}", f"is not varied by this study.{did_you_mean(name, known)}", name)
    if report.across and report.across not in (report.columns or ()):
        problems.add("report.across", "must be one of `report.columns`.", report.across)
    sides = [] if report.compare in (None, "all") else [side for pair in report.compare for side in pair]
    for side in sides:
        if isinstance(side, str) and side not in study.ablation:
            hint = did_you_mean(side, study.ablation) or " Name a grid's values as in {backbone.model: gcn}."
            problems.add("report.compare", f"is no variant of this study.{hint}", side)
        for name in () if isinstance(side, str) else side:
            if name not in study.varied:
                problems.add("report.compare", f"is not varied by this study.{did_you_mean(name, study.varied)}", name)
