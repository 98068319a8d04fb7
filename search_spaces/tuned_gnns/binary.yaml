description: Luo et al.'s tuned GCNs on Minesweeper and Questions, over their first three splits.
method: supervised
seeds: 3
metric: roc_auc
params: {backbone.input_dropout: 0}
ablation:
  Minesweeper:  # published: 97.86 ± 0.24
    dataset: minesweeper
    backbone: {model: gcn, layers: 12, width: 64, residual: true, norm: batch,
               dropout: 0.2, lr: 0.01, weight_decay: 0, epochs: 2000}
  Questions:  # published: 79.02 ± 0.60
    dataset: questions
    backbone: {model: gcn, layers: 10, width: 512, input_linear: true, residual: true,
               dropout: 0.3, lr: 3.0e-5, weight_decay: 0, epochs: 1500}
