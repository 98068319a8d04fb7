"""The parts that the built-in backbones are made of, for backbones of your own. See docs/kit.md."""

from dglmodels.backbones.base import Backbone
from dglmodels.backbones.layered import Layer
from dglmodels.nn.block import Block
from dglmodels.nn.features import take_rows
from dglmodels.nn.layers import BatchNorm, Dropout, LayerNorm, Linear
from dglmodels.nn.runtime import Runtime

__all__ = ["Backbone", "BatchNorm", "Block", "Dropout", "Layer", "LayerNorm", "Linear", "Runtime", "take_rows"]
