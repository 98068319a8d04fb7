description: An Optuna search over the centres, the distillation and the GCN's training.
method: gdem
seeds: 3
params:
  evaluate.epochs: 300
grid:
  setting:
    - {dataset: planetoid/cora, distill.nodes: 70}
    - {dataset: planetoid/citeseer, distill.nodes: 60}
    - {dataset: planetoid/pubmed, distill.nodes: 30}
search:
  trials: 40
  confirm_seeds: 10
  space:
    centres.kind: [auto, direction, predicted]
    distill.eigenvector_share: {low: 0.3, high: 1}
    distill.beta: {low: 1e-4, high: 5e-2, log: true}
    distill.feature_lr: {low: 1e-3, high: 2e-2, log: true}
    evaluate.lr: {low: 3e-3, high: 5e-2, log: true}
    evaluate.weight_decay: {low: 1e-4, high: 1e-2, log: true}
    evaluate.dropout: {low: 0.2, high: 0.9}
