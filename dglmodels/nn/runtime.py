"""What all the layers of a pack's models share."""

from __future__ import annotations

import torch

from dglmodels.nn.clock import Clock
from dglmodels.nn.initializer import Initializer
from dglmodels.nn.masks import DropoutMasks
from dglmodels.nn.members import Members
from dglmodels.nn.precision import Precision


class Runtime:
    def __init__(self, members: Members, dtype: torch.dtype = torch.float32) -> None:
        self.members = members
        self.initializer = Initializer(members)
        self.precision = Precision(dtype)
        self.clock = Clock(members.device)
        self.masks = DropoutMasks(members, self.clock)
