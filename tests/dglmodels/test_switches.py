"""Residuals, norms, the input's linear map and jumping knowledge, against the same network in DGL and torch."""

import pytest
import torch
import torch.nn.functional as F

from dglmodels.backbones.build import build_backbone
from dglmodels.nn.features import feature_rows
from tests.small import DATA, backbone_params, close, close_with_gradients, dense_smoothing, problem, runtime

ALL = {"residual": True, "input_linear": True, "jumping_knowledge": True, "layers": 3}


def as_written(net, settings):
    h, layers = torch.tensor(DATA.x), []
    if settings["input_linear"]:
        h = h @ net.input_linear.weight[0] + net.input_linear.bias[0]
    for depth, layer in enumerate(net.layers):
        out = dense_smoothing() @ h @ layer.linear.weight[0] + layer.bias[0]
        if settings["residual"]:
            out = out + h @ net.residuals[depth].weight[0]
        if settings["norm"] != "none":
            out = (
                F.layer_norm(out, [16]) if settings["norm"] == "layer" else F.batch_norm(out, None, None, training=True)
            )
            out = out * net.norms[depth].weight.flatten() + net.norms[depth].bias.flatten()
        layers.append(h := out.relu())
    return sum(layers) if settings["jumping_knowledge"] else h


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize(
    "switches", [{"residual": True}, {"norm": "layer"}, {"norm": "batch"}, ALL | {"norm": "batch"}]
)
def test_outputs_and_gradients_equal_the_formula(switches, sparse):
    settings, small = backbone_params("gcn", dropout=0, **switches), problem(sparse=sparse)
    net = build_backbone(runtime(), 40, 16, settings).train()
    ours, theirs = net(small.graph, small.x)[0].relu(), as_written(net, settings)
    close(ours, theirs, 1e-4)
    weights = [parameter for name, parameter in net.named_parameters() if name.endswith("weight")]
    close_with_gradients(ours.sin().sum(), theirs.sin().sum(), weights, 1e-3)


@pytest.mark.parametrize("model", ["gcn", "sage", "gat", "gin"])
@pytest.mark.parametrize("norm", ["layer", "batch"])
def test_a_precomputed_field_gives_the_whole_graphs_outputs(model, norm):
    net, small = build_backbone(runtime(), 40, 16, backbone_params(model, norm=norm, **ALL)), problem()
    net(small.graph, small.x)  # moves the running averages
    nodes = small.labels.val.rows[0].numpy()
    field, view = small.graph.around(nodes, 3), net.eval().precomputed(small.validation(3))
    close(net(field, feature_rows(small.x, field.nodes)), net(small.graph, small.x)[:, nodes])
    close(net(view.graph, view.x), net(small.graph, small.x)[:, nodes])
