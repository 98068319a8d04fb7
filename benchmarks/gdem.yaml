# The same 120 cells as baseline/stock_study.py. against_stock.py sets the data set.
name: bench-gdem
method: gdem
seeds: 5
metric: macro_f1
params:
  data: {split: given, normalize: none}
  init: {mlp_epochs: 100, mlp_lr: 0.05, mlp_weight_decay: 5e-4, mlp_dropout: 0, epochs: 200, lr: 5e-3, weight_decay: 0.05}
  distill:
    {nodes: 60, low_share: 0.8, beta: 1e-5, gamma: 0.5, epochs: 1500,
     basis_steps: 10, feature_steps: 15, basis_lr: 5e-4, feature_lr: 5e-4}
  evaluate: {model: gcn, width: 256, dropout: 0.5, lr: 1e-2, weight_decay: 5e-4, epochs: 2000}
grid:
  distill.eigenvectors: [10, 20, 30, 40, 50, 60]
  distill.alpha: [1e-3, 1e-2, 5e-2, 1]
