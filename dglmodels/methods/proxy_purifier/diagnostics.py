"""Section 3's views of a representation. Densities lie on fixed grids, so that they average over seeds."""

from __future__ import annotations

import numpy as np
import torch
from scipy.stats import gaussian_kde
from torch import Tensor

from dglmodels.classifier.readout import Readout
from dglmodels.classifier.stored import stored_model
from dglmodels.kernels.dense import matmul
from dglmodels.spec.output import Curve, Output
from dglmodels.task import Task

STANDARD_GRID = np.linspace(-4, 4, 49)
MARGIN_GRID = np.linspace(-8, 16, 49)
DIRECTIONS = 3


def diagnostics(task: Task) -> Output:
    """Densities and margins of the head's input, which is p, or without alignment z."""
    pack, model = task.pack, stored_model(task)
    z, text = model.embed(pack.graph, pack.x), task.text
    projected = "align" in task.inputs
    representation = (Readout.from_weights(task.inputs["align"])(z) if projected else z)[0]
    own_density, explained = first_component(representation)
    text_density, text_explained = first_component(text)
    grid, margins = STANDARD_GRID.tolist(), pack.labels.margins(model(pack.graph, pack.x))[0]
    curves = {
        "pc1_density": Curve(grid, own_density.tolist(), "PC1, in standard deviations"),
        "text_pc1_density": Curve(grid, text_density.tolist(), "PC1, in standard deviations"),
        "test_margin_density": Curve(MARGIN_GRID.tolist(), density(margins, MARGIN_GRID).tolist(), "margin"),
    }
    rng = None if projected else pack.members.rng(task.seed, "random map")
    for number, along in enumerate(along_text_axes(representation, text, rng), 1):
        curves[f"density_along_text_pc{number}"] = Curve(
            grid, along.tolist(), f"the text's PC{number}, in its deviations"
        )
    metrics = {"pc1_explained": explained, "text_pc1_explained": text_explained, "test_margin": float(margins.mean())}
    return Output(metrics=metrics, curves=curves)


def density(values: Tensor, grid: np.ndarray) -> np.ndarray:
    sample = values.double().cpu().numpy()
    return gaussian_kde(sample)(grid) if sample.std() > 0 else np.zeros_like(grid)


def principal_axes(x: Tensor) -> tuple[Tensor, Tensor]:
    """Variances [D] and directions [D, D] of x [N, D], largest first. Each direction points to its longer tail."""
    centred = x - x.mean(0)
    variances, axes = torch.linalg.eigh(matmul(centred.T[None], centred[None])[0] / len(x))
    variances, axes = variances.flip(0).clamp(min=1e-12), axes.flip(1)[:, :DIRECTIONS]
    return variances, axes * torch.where((centred @ axes).pow(3).sum(0) < 0, -1, 1)


def first_component(x: Tensor) -> tuple[np.ndarray, float]:
    """The density of PC1 in units of its standard deviation, and the share of variance that it explains."""
    variances, axes = principal_axes(x)
    scores = (x - x.mean(0)) @ axes[:, 0] / variances[0].sqrt()
    return density(scores, STANDARD_GRID), float(variances[0] / variances.sum())


def along_text_axes(x: Tensor, text: Tensor, rng: np.random.Generator | None) -> list[np.ndarray]:
    """Densities of x along the text's leading directions, in units of the text's spread there.

    x is first given the text's mean and total variance, since a cosine loss leaves its scale free. With `rng`, x is not
    in the text's space, and is brought there by a random linear map.
    """
    variances, axes = principal_axes(text)
    centred = x - x.mean(0)
    if rng is not None:
        centred = centred @ torch.from_numpy(rng.standard_normal((x.shape[1], text.shape[1]))).to(x)
    centred *= (variances.sum() / centred.square().sum(1).mean().clamp(min=1e-12)).sqrt()
    scores = centred @ axes / variances[: axes.shape[1]].sqrt()
    return [density(column, STANDARD_GRID) for column in scores.T]
