"""A stand-in for a GPU, so that the GPU's code runs where there is none.

Its tensors hold real numbers on the CPU and report the device `meta`. It refuses what CUDA refuses: operands on two
devices, waiting for the device during a capture, a product that needs a compiler, and more memory than it has. It
cannot show speed, a missing kernel, or a race between streams.

In this process, use `with simulated_gpu() as gpu`. For a command and its workers, add `environment()` to theirs.
"""

import json
import os
from pathlib import Path


def environment(**faults):
    paths = [str(Path(__file__).with_name("site")), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(paths), "SIMULATED_GPU": json.dumps(faults)}
