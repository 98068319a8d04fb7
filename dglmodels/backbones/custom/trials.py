"""Trying a model from outside on a small ring, before a study trains it. `params` are its section."""

from __future__ import annotations

import sys
import warnings
from traceback import walk_stack
from types import FrameType
from typing import Any

import numpy as np
import torch

from dglmodels.adapters.runner import as_on_a_gpu
from dglmodels.backbones.build import build_backbone
from dglmodels.nn.graph import Graph
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config

_NODES = 16
_BRIDGES = ("zerocopy_to_dgl_ndarray", "zerocopy_to_dgl_ndarray_for_write", "zerocopy_from_dgl_ndarray")
"""Every tensor passes through one of these on its way into or out of DGL's compiled library."""


def fault_of_layer(params: Config, outputs: int) -> str | None:
    """Why a library's layer cannot be stacked."""
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            _pass_over_ring(params, _NODES, outputs)
    except Exception as error:
        return str(error).strip().partition("\n")[0] or repr(error)
    return None


def dgl_call_without_gpu(params: Config, inputs: int) -> str | None:
    """The model's first call that needs DGL's own kernels, which PyPI's DGL has only for a CPU."""
    calls: list[str | None] = []

    def watch(frame: FrameType, event: str, value: Any) -> None:
        if event == "call" and frame.f_code.co_name in _BRIDGES:
            calls.append(_entry_into_dgl(frame))

    token = as_on_a_gpu.set(True)
    sys.setprofile(watch)
    try:
        _pass_over_ring(params, inputs, params.get("width", _NODES))
    finally:
        sys.setprofile(None)
        as_on_a_gpu.reset(token)
    return next(filter(None, calls), None)


def _pass_over_ring(params: Config, inputs: int, outputs: int) -> None:
    ring = np.stack([np.arange(_NODES), np.roll(np.arange(_NODES), 1)])
    backbone = build_backbone(Runtime(Members([0])), inputs, outputs, params)
    backbone(Graph.from_edges(ring, _NODES), torch.rand(_NODES, inputs))


def _entry_into_dgl(innermost: FrameType) -> str | None:
    """The function of DGL that the model called, or None where this project called DGL for it."""
    entry = None
    for frame, _ in walk_stack(innermost):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("torch.autograd.") or frame.f_code.co_name == "operation":
            continue  # these stand between two of DGL's frames
        if not module.startswith("dgl.") or module.startswith("dgl.nn."):
            return None if module.startswith("dglmodels.") else entry
        if not frame.f_code.co_name.startswith("_"):
            entry = frame.f_code.co_name
    return entry
