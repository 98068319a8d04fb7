"""Node encoders. Each is a folder, and one line of `registry.py`.

The folder's `spec.py` declares `SPEC` for planning, without torch. Its `model.py` holds `MODEL`, which takes the
declared parameters as keyword arguments. S is the graph's normalised adjacency, and H a layer's input.
"""


def model_module(name: str) -> str:
    return f"dglmodels.backbones.{name}.model"
