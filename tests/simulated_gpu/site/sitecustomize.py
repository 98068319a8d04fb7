"""Python runs this at start. It simulates a GPU once the hardware module is imported, and loads nothing before."""

import json
import os
import sys
from contextlib import ExitStack
from importlib.machinery import PathFinder
from pathlib import Path

FOR_EVER = ExitStack()


class AfterHardware:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "dglmodels.kernels.hardware":
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_simulate(module):
            execute(module)
            sys.path.append(str(Path(__file__).parents[3]))
            from tests.simulated_gpu.cuda import simulated_gpu

            FOR_EVER.enter_context(simulated_gpu(**json.loads(os.environ["SIMULATED_GPU"])))

        spec.loader.exec_module = execute_and_simulate
        return spec


sys.meta_path.insert(0, AfterHardware)
