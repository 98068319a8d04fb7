"""Run as a program: prints the function of DGL that keeps a model from a GPU, or an empty line."""

from __future__ import annotations

import pickle
import sys
from importlib.metadata import version

import torch

from dglmodels.adapters.dgl_graph import dgl_serves
from dglmodels.backbones.custom.trials import dgl_call_without_gpu
from study.usercode.loading import running


def main() -> None:
    model, params, inputs = pickle.load(sys.stdin.buffer)
    if "+cu" in version("dgl") or (torch.cuda.is_available() and dgl_serves(torch.device("cuda"))):
        print()
        return
    with running(model.codes):
        obstacle = dgl_call_without_gpu(params | {"model": model.load() if model.code else model.name}, inputs)
    print(f"\n{obstacle or ''}")


if __name__ == "__main__":
    main()
