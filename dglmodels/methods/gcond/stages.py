from __future__ import annotations

from dglmodels.methods.gcond.condense import GCondConfig, condense
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack


def match_gradients(pack: Pack) -> list[Output]:
    config = construct(GCondConfig, pack.section("gcond"))
    graphs, histories = condense(pack.trainer, config, pack.problem, pack.section("distill")["nodes"])
    return [history.as_output(vars(graph)) for graph, history in zip(graphs, histories)]
