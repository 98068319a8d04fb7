"""A program that exits with status 0 if torch can train on some GPU here, and otherwise prints why not."""

import sys

import torch

from dglmodels.kernels.hardware import gpu_problem

if __name__ == "__main__":
    problem = gpu_problem(0)
    sys.exit(problem if problem and all(map(gpu_problem, range(1, torch.cuda.device_count()))) else 0)
