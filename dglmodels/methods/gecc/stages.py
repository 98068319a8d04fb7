from __future__ import annotations

import torch

from dglmodels.condensation.propagation import propagated_rows
from dglmodels.condensation.small_graph import SmallGraph, synthetic_labels
from dglmodels.methods.gecc.model import fuzzy_centres
from dglmodels.spec.output import Output
from dglmodels.task import Task


def cluster(task: Task) -> Output:
    params, (nodes, labels) = task.section("gecc"), task.train
    hop_weights = params["own_weight"], params["one_hop_weight"], params["two_hop_weight"]
    z = torch.from_numpy(propagated_rows(task.pack.problem, nodes.cpu().numpy(), hop_weights)).to(task.device)
    y = synthetic_labels(task.pack.labels, task.params["distill.nodes"])[0]
    rng, centres = task.pack.members.rng(task.seed, "memberships"), []
    for label in y.unique():
        points = z[labels == label].double()
        draws = torch.from_numpy(rng.random((params["restarts"], int((y == label).sum()), len(points))))
        centres.append(fuzzy_centres(points, draws.to(task.device), params["fuzziness"], params["steps"]))
    no_edges = torch.eye(len(y), device=task.device)
    return Output(tensors=vars(SmallGraph(no_edges, torch.cat(centres).float(), y)))
