from __future__ import annotations

from collections.abc import Iterator

from dglmodels.condensation.spec import condensing_method, size_problems
from dglmodels.methods.coarsening import SMALLEST_COMPONENT
from dglmodels.spec.config import Config
from dglmodels.spec.method import Cost, DataInfo, Stage


def _cost(config: Config, info: DataInfo) -> Cost:
    dense_spectrum = 20 * info.largest_component**3 if info.largest_component < 3000 else 0
    memory = 40 * config["distill.nodes"] ** 2 + 1000 * info.nodes + 200 * info.edges
    return Cost(calls=12 * info.nodes, exact_flops=dense_spectrum, memory=memory)


def _problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from size_problems(config, info)
    if info.largest_component < SMALLEST_COMPONENT:
        yield (
            f"coarsening keeps only components of over {SMALLEST_COMPONENT - 1} nodes, "
            f"and the largest has {info.largest_component}"
        )


_COARSEN = Stage(
    "distill",
    "dglmodels.methods.coarsening.stages:coarsen_graph",
    reads=["distill.nodes"],
    seeded=False,
    gpu=False,
    cost=_cost,
    uses_metric=False,
)

METHOD = condensing_method("Local variation coarsening by neighbourhoods", [_COARSEN], problems=_problems)
