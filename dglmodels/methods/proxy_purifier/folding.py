"""The module with its chains of linear maps multiplied out. The result is the same function, with half the work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.classifier.readout import Affine, Readout
from dglmodels.kernels.dense import matmul
from dglmodels.methods.proxy_purifier.model import ProxyPurifier
from dglmodels.nn.layers import affine


def folded_forward(module: ProxyPurifier, z: Tensor) -> Tensor:
    """Equals `module(z)`, dropout included."""
    return fold(module)(z, module.precision.dtype, module.drop.hidden_layer)


def fold(module: ProxyPurifier) -> Readout:
    """The proxy ends in a linear map, p̂ = s W + b, where s is z or the proxy's last hidden layer.

    So the purifier's first layer, z A + p̂ B + c, equals z A + s (W B) + (b B + c), and never needs the wide p̂. With
    hidden layers, the readout's maps read u = [z; s]; without, s is z and the two terms add up.
    """
    *stem, proxy_end = map(Affine.of, module.proxy)
    p_hat = proxy_end
    if stem:
        p_hat = Affine(F.pad(proxy_end.weight, (0, 0, module.inputs, 0)), proxy_end.bias)  # no weight on z
    if module.scale is None:
        return Readout(p_hat, stem)

    first, *rest = map(Affine.of, module.purifier)
    on_z, on_p_hat = first.weight.split([module.inputs, proxy_end.weight.shape[2]], 1)  # A and B
    on_s = affine(proxy_end.weight, on_p_hat, None, module.precision.dtype if rest else torch.float32)
    on_u = torch.cat([on_z, on_s], 1) if stem else on_z + on_s
    folded_first = Affine(on_u, matmul(proxy_end.bias, on_p_hat, first.bias))
    *hidden, last = [folded_first, *rest]
    scaled_last = Affine(last.weight * module.scale, last.bias * module.scale)
    if hidden:
        return Readout(p_hat, stem, [*hidden, scaled_last])
    return Readout(Affine(p_hat.weight + scaled_last.weight, p_hat.bias + scaled_last.bias), stem)


def followed_by(readout: Readout, head: Affine) -> Readout:
    """Equals `head(readout(z))`."""
    skip = Affine(matmul(readout.skip.weight, head.weight), matmul(readout.skip.bias, head.weight, head.bias))
    if not readout.branch:
        return replace(readout, skip=skip)
    *hidden, last = readout.branch
    last = Affine(matmul(last.weight, head.weight), matmul(last.bias, head.weight))
    return replace(readout, skip=skip, branch=[*hidden, last])


def plus_linear(readout: Readout, weight: Tensor) -> Readout:
    """Equals `readout(z) + z weight`."""
    on_u = F.pad(weight, (0, 0, 0, readout.skip.weight.shape[1] - weight.shape[1]))
    return replace(readout, skip=Affine(readout.skip.weight + on_u, readout.skip.bias))


def split_last_layer(readout: Readout) -> tuple[Callable[[Tensor], Tensor], Readout]:
    """A function f and one linear map g for which g(f(z)) equals `readout(z)`."""

    def before(z: Tensor) -> Tensor:
        u, h = readout.last_inputs(z, torch.float32)
        return torch.cat([u, h], 2) if readout.branch else u

    layers = [readout.skip, *readout.branch[-1:]]
    weight = torch.cat([layer.weight for layer in layers], 1)
    return before, Readout(Affine(weight, torch.stack([layer.bias for layer in layers]).sum(0)))
