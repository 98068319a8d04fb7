description: An Optuna search over the eigenvector count, the low share, α, β and γ.
method: gdem
seeds: 2
grid:
  setting:
    - {dataset: planetoid/citeseer, distill.nodes: 60}
    - {dataset: planetoid/cora, distill.nodes: 70}
search:
  trials: 32
  confirm_seeds: 10
  space:
    distill.eigenvectors: {low: 10, high: 70}  # counts above the nodes are never tried
    distill.low_share:
    distill.alpha:
    distill.beta:
    distill.gamma:
