"""Stages that study a stored model."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import torch

from dglmodels.proxy_purifier import diagnostics as views
from dglmodels.readout import Readout
from dglmodels.robustness import under_edge_drop, under_feature_noise
from study.interface.output import Curve, Output
from study.methods.stages.common import stored_model
from study.worker.task import Task


def robustness(task: Task) -> Output:
    model, settings = stored_model(task.pack), task.section("robustness")
    curves: dict[str, Curve] = {}
    metrics: dict[str, float] = {}
    for kind, measure in (("feature_noise", under_feature_noise), ("edge_drop", under_edge_drop)):
        if levels := sorted(set(settings[kind] or ())):
            for score, values in measure(model, task.pack.problem, levels, settings["draws"]).items():
                curves[f"{score}_under_{kind}"] = Curve(levels, values, kind.replace("_", " "))
                metrics |= {f"{score}_{kind}_{level:g}": value for level, value in zip(levels, values)}
    return Output(metrics=metrics, curves=curves)


def latency(task: Task) -> Output:
    """The median time to label the whole graph, beside that of the bare backbone. The two are timed in turn."""
    model, graph, x = stored_model(task.pack), task.pack.graph, task.pack.x

    def milliseconds(run: Callable[[], torch.Tensor]) -> float:
        started = time.perf_counter()
        run()[0, 0, 0].item()  # waits for a GPU
        return 1e3 * (time.perf_counter() - started)

    times: list[tuple[float, float]] = []
    while len(times) < 6 or (len(times) < 50 and sum(map(sum, times)) < 2000):
        times.append((milliseconds(lambda: model(graph, x)), milliseconds(lambda: model.embed(graph, x))))
    whole, bare = (statistics.median(column) for column in zip(*times[1:]))
    return Output(metrics={"latency_ms": whole, "latency_ratio": whole / bare})


def diagnostics(task: Task) -> Output:
    """Of what the head reads: p after alignment, and otherwise z."""
    pack, model = task.pack, stored_model(task.pack)
    z, text = model.embed(pack.graph, pack.x), task.text
    projected = "align" in task.inputs
    representation = (Readout.from_weights(task.inputs["align"])(z) if projected else z)[0]
    density, explained = views.first_component(representation)
    text_density, text_explained = views.first_component(text)
    grid, margins = views.STANDARD_GRID.tolist(), pack.labels.margins(model(pack.graph, pack.x))[0]
    curves = {
        "pc1_density": Curve(grid, density.tolist(), "PC1, in standard deviations"),
        "text_pc1_density": Curve(grid, text_density.tolist(), "PC1, in standard deviations"),
        "test_margin_density": Curve(
            views.MARGIN_GRID.tolist(), views.density(margins, views.MARGIN_GRID).tolist(), "margin"
        ),
    }
    rng = None if projected else pack.members.rng(task.seed, "random map")
    for number, along in enumerate(views.along_text_axes(representation, text, rng), 1):
        curves[f"density_along_text_pc{number}"] = Curve(
            grid, along.tolist(), f"the text's PC{number}, in its deviations"
        )
    metrics = {"pc1_explained": explained, "text_pc1_explained": text_explained, "test_margin": float(margins.mean())}
    return Output(metrics=metrics, curves=curves)
