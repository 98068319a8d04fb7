"""The analyses that any method with a stored model offers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dglmodels.spec.config import Config
from dglmodels.spec.method import Stage
from dglmodels.spec.params import Param


def _has_levels(config: Config) -> bool:
    return bool(config["robustness.feature_noise"] or config["robustness.edge_drop"])


NEW_NODE = Param("analysis.new_node", bool, False, "Time the labelling of one new node", indirect=True)

ANALYSIS_PARAMS = [
    replace(NEW_NODE, when=lambda config: config["data.features"] == "given"),
    Param(
        "robustness.feature_noise", list, None, "Test-time noise levels, relative to the features' spread", at_least=0
    ),
    Param("robustness.edge_drop", list, None, "Shares of the edges to delete at test time", at_least=0, at_most=1),
    Param("robustness.draws", int, 10, "Draws to average at each level", at_least=1),
]


def analysis_stages(section: str, inputs: Sequence[str]) -> list[Stage]:
    """`section` names the backbone's parameters, and `inputs` the stages that store the model's weights."""
    return [
        Stage(
            "robustness",
            "dglmodels.analyses.robustness:robustness",
            reads=[section, "robustness"],
            inputs=inputs,
            when=_has_levels,
            analysis=True,
        ),
        Stage(
            "latency",
            "dglmodels.analyses.latency:latency",
            reads=[section],
            inputs=inputs,
            when=lambda config: config["analysis.cost"],
            analysis=True,
        ),
        Stage(
            "new_node",
            "dglmodels.analyses.new_node:new_node",
            reads=[section],
            inputs=inputs,
            when=lambda config: config["analysis.new_node"] and config["data.features"] == "given",
            analysis=True,
        ),
    ]
