description: One graph from class centres, and the whole graph, under six architectures.
seeds: 5
defaults: own
params:
  evaluate.epochs: 300
grid:
  setting:
    - {dataset: planetoid/cora, distill.nodes: 70}
    - {dataset: planetoid/citeseer, distill.nodes: 60}
    - {dataset: planetoid/pubmed, distill.nodes: 30}
  evaluate.model: [gcn, sgc, appnp, chebnet, bernnet, gprgnn]
ablation:
  GDEM: {method: gdem}
  Whole graph: {method: whole}
report: {rows: [dataset, variant], columns: evaluate.model, across: evaluate.model, spread: std}
