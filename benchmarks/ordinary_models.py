"""Modules as their users write them, and one on the kit."""

from __future__ import annotations

import dgl.nn
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn

from dglmodels import kit


class DglResidual(nn.Module):
    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = dgl.nn.GraphConv(inputs, 256), dgl.nn.GraphConv(256, 256)
        self.norm, self.classify = nn.LayerNorm(256), nn.Linear(256, classes)

    def forward(self, graph: dgl.DGLGraph, x: Tensor) -> Tensor:
        h = self.first(graph, F.dropout(x, 0.5, self.training)).relu()
        h = h + self.second(graph, F.dropout(self.norm(h), 0.5, self.training)).relu()
        return self.classify(F.dropout(h, 0.5, self.training))


class DglSage(nn.Module):
    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = dgl.nn.SAGEConv(inputs, 64, "mean"), dgl.nn.SAGEConv(64, classes, "mean")
        self.drop = nn.Dropout(0.5)

    def forward(self, graph: dgl.DGLGraph, x: Tensor) -> Tensor:
        return self.second(graph, self.drop(self.first(graph, x).relu()))


class DglGatV2(nn.Module):
    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first = dgl.nn.GATv2Conv(inputs, 8, 8, feat_drop=0.6, attn_drop=0.6, activation=F.elu)
        self.second = dgl.nn.GATv2Conv(64, classes, 1, feat_drop=0.6, attn_drop=0.6)

    def forward(self, graph: dgl.DGLGraph, x: Tensor) -> Tensor:
        return self.second(graph, self.first(graph, x).flatten(1)).flatten(1)


class PygGcn(nn.Module):
    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = pyg.GCNConv(inputs, 64), pyg.GCNConv(64, classes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        h = self.first(F.dropout(x, 0.5, self.training), edge_index).relu()
        return self.second(F.dropout(h, 0.5, self.training), edge_index)


class PygSmallGcn(nn.Module):
    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = pyg.GCNConv(inputs, 16), pyg.GCNConv(16, classes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        h = F.dropout(self.first(x, edge_index).relu(), training=self.training)
        return self.second(h, edge_index).log_softmax(1)


class PygSage(nn.Module):
    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = pyg.SAGEConv(inputs, 64), pyg.SAGEConv(64, classes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(F.dropout(self.first(x, edge_index).relu(), 0.5, self.training), edge_index)


class PygGat(nn.Module):
    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = pyg.GATConv(inputs, 8, 8, dropout=0.6), pyg.GATConv(64, classes, dropout=0.6)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        h = F.elu(self.first(F.dropout(x, 0.6, self.training), edge_index))
        return self.second(F.dropout(h, 0.6, self.training), edge_index)


class PygTransformer(nn.Module):
    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = pyg.TransformerConv(inputs, 16, 4), pyg.TransformerConv(64, classes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(F.dropout(self.first(x, edge_index).relu(), 0.5, self.training), edge_index)


class KitGcn(kit.Backbone):
    def __init__(self, runtime: kit.Runtime, inputs: int, outputs: int, width: int, dropout: float) -> None:
        super().__init__(runtime, hops=2)
        self.first, self.second = kit.Linear(runtime, inputs, width), kit.Linear(runtime, width, outputs)
        self.drop = kit.Dropout(runtime, dropout)

    def encode(self, graph: object, x: Tensor) -> Tensor:
        first_hop, second_hop = graph.blocks(2)
        h = torch.relu(first_hop.smooth(self.first(self.drop(x))))
        return self.second(second_hop.smooth(self.drop(h)))


ORDINARY = [DglResidual, DglSage, DglGatV2, PygGcn, PygSmallGcn, PygSage, PygGat, PygTransformer]
