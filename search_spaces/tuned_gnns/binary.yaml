description: Luo et al.'s tuned GCNs on Minesweeper and Questions, over their first three splits.
method: supervised
seeds: 3
metric: roc_auc
params: {backbone.input_dropout: 0}
grid:
  recipe:
    - dataset: minesweeper  # published: 97.86 ± 0.24
      backbone: {model: gcn, layers: 12, width: 64, residual: true, norm: batch,
                 dropout: 0.2, lr: 0.01, weight_decay: 0, epochs: 2000}
    - dataset: questions  # published: 79.02 ± 0.60
      backbone: {model: gcn, layers: 10, width: 512, input_linear: true, residual: true,
                 dropout: 0.3, lr: 3.0e-5, weight_decay: 0, epochs: 1500}
