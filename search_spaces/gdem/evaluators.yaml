description: One graph from class centres, under six architectures.
method: gdem
seeds: 10
defaults: own
params:
  evaluate.epochs: 300
grid:
  setting:
    - {dataset: planetoid/cora, distill.nodes: 70}
    - {dataset: planetoid/citeseer, distill.nodes: 60}
    - {dataset: planetoid/pubmed, distill.nodes: 30}
  evaluate.model: [gcn, sgc, appnp, chebnet, bernnet, gprgnn]
report: {rows: dataset, columns: evaluate.model, across: evaluate.model, spread: std}
