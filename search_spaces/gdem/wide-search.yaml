description: A search over the published method's distillation, the initial features and the GCN's training, on Citeseer at 60 nodes.
method: gdem
dataset: planetoid/citeseer
seeds: 3
params:
  distill.nodes: 60
search:
  trials: 80
  prune_after: 1
  confirm_seeds: 10
  space:
    distill.eigenvectors: {low: 25, high: 60}
    distill.low_share: {low: 0.75, high: 1}
    distill.alpha: {low: 1e-2, high: 10, log: true}
    distill.beta: {low: 1e-6, high: 1e-2, log: true}
    distill.gamma: {low: 1e-2, high: 2, log: true}
    distill.feature_lr: {low: 5e-5, high: 5e-3, log: true}
    init.mlp_weight_decay: {low: 1e-4, high: 5e-3, log: true}
    init.weight_decay: {low: 5e-3, high: 0.2, log: true}
    evaluate.lr: {low: 3e-3, high: 5e-2, log: true}
    evaluate.weight_decay: {low: 1e-4, high: 1e-2, log: true}
    evaluate.dropout: {low: 0, high: 0.8}
