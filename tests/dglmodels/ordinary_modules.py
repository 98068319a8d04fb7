"""Modules as people write them, the unusual ones too. None has dropout, so that losses can be compared."""

import dgl
import dgl.function as fn
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import nn
from torch.utils.checkpoint import checkpoint


class DglNet(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.first, self.second = dgl.nn.GraphConv(inputs, 16), dgl.nn.SAGEConv(16, classes, "mean")

    def forward(self, graph, x):
        return self.second(graph, self.first(graph, x).relu())


class PygNet(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first, self.second = pyg.GCNConv(in_channels, 16, cached=True), pyg.GATConv(16, out_channels)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class TakesData(PygNet):
    def forward(self, data):
        return super().forward(data.x, data.edge_index).log_softmax(1)


class TakesBlocks(DglNet):
    def forward(self, blocks, x):
        return self.second(blocks[1], self.first(blocks[0], x).relu())


class LazySizes(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.first, self.second = pyg.SAGEConv(-1, 16), nn.LazyLinear(classes)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu())


class WritesToItsFeatures(DglNet):
    def forward(self, graph, x):
        view = x[:, :5]
        x.mul_(2)
        view += 1
        return super().forward(graph, x)


class WritesToItsEdges(PygNet):
    def forward(self, x, edge_index):
        edge_index[0, :10] = 0
        return super().forward(x, edge_index)


class WritesToAResult(DglNet):
    def forward(self, graph, x):
        graph.ndata["h"] = x
        graph.update_all(fn.copy_u("h", "m"), fn.sum("m", "h"))
        total = graph.ndata["h"]
        total /= 3
        return super().forward(graph, total + x)


class UsesNumpy(DglNet):
    def forward(self, graph, x):
        return super().forward(graph, x - float(x.numpy().mean()))


class Checkpointed(DglNet):
    def forward(self, graph, x):
        return self.second(graph, checkpoint(self.first, graph, x, use_reentrant=False).relu())


class Autocast(PygNet):
    def forward(self, x, edge_index):
        with torch.autocast("cpu", torch.bfloat16):
            h = self.first(x, edge_index)
        return self.second(h.float().relu(), edge_index)


class InDouble(DglNet):
    def __init__(self, inputs, classes):
        super().__init__(inputs, classes)
        self.double()

    def forward(self, graph, x):
        return super().forward(graph, x.double())


class GradientByItsInput(PygNet):
    def forward(self, x, edge_index):
        if not self.training:
            return super().forward(x, edge_index)
        x.requires_grad_()
        outputs = super().forward(x, edge_index)
        (slope,) = torch.autograd.grad(outputs.square().sum(), x, create_graph=True)
        return outputs + slope[:, :1] * outputs


class LearnsEdgeWeights(DglNet):
    def __init__(self, inputs, classes):
        super().__init__(inputs, classes)
        self.gate = nn.Linear(inputs, 1)

    def forward(self, graph, x):
        weights = self.gate(x)[graph.edges()[0]].sigmoid()
        return self.second(graph, self.first(graph, x, edge_weight=weights).relu())


class EditsItsGraph(DglNet):
    def forward(self, graph, x):
        graph = dgl.remove_edges(graph, graph.out_edges(torch.arange(20), form="eid")).add_self_loop()
        return super().forward(graph, x)


class EditsItsGraphInPlace(DglNet):
    def forward(self, graph, x):
        graph = graph.local_var()
        graph.add_edges(torch.arange(20), torch.arange(20) + 1)
        return super().forward(graph, x)


class OwnMessage(pyg.GCNConv):
    def message(self, x_j, edge_weight):
        return edge_weight[:, None] * x_j.tanh()


class SubclassesALayer(PygNet):
    def __init__(self, inputs, classes):
        super().__init__(inputs, classes)
        self.first = OwnMessage(inputs, 16)


class HooksALayer(PygNet):
    def __init__(self, inputs, classes):
        super().__init__(inputs, classes)
        self.first.register_message_forward_hook(lambda layer, inputs, message: message.tanh())


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x)
        return x @ weight

    @staticmethod
    def backward(ctx, grad):
        return None, ctx.saved_tensors[0].T @ grad


class OwnFunction(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.weight, self.scale = nn.Parameter(torch.randn(classes, inputs).T / 10), nn.Parameter(torch.tensor(1.0))
        self.unused, self.norm = nn.Linear(2, 2), nn.BatchNorm1d(classes)

    def forward(self, graph, x):
        return self.norm(Product.apply(F.normalize(x), self.weight)) * self.scale


class EmbedsDegrees(DglNet):
    def __init__(self, inputs, classes):
        super().__init__(inputs, classes)
        self.by_degree = nn.Embedding(100, inputs)

    def forward(self, graph, x):
        return super().forward(graph, x + self.by_degree(graph.in_degrees()))


USUAL = [DglNet, PygNet, TakesData, TakesBlocks, LazySizes, LearnsEdgeWeights]
UNUSUAL = [
    *(WritesToItsFeatures, WritesToItsEdges, WritesToAResult, UsesNumpy, Checkpointed, Autocast, InDouble),
    *(GradientByItsInput, EditsItsGraph, EditsItsGraphInPlace, SubclassesALayer, HooksALayer, OwnFunction),
    EmbedsDegrees,
]
