description: Luo et al.'s tuned GCNs on the two filtered Wikipedia graphs, over their ten splits.
method: supervised
seeds: 10
params: {backbone.input_dropout: 0}
grid:
  recipe:
    - dataset: squirrel-filtered  # published: 45.01 ± 1.63
      backbone: {model: gcn, layers: 4, width: 256, residual: true, norm: batch,
                 dropout: 0.7, lr: 0.01, weight_decay: 5.0e-4, epochs: 500}
    - dataset: chameleon-filtered  # published: 46.29 ± 3.40
      backbone: {model: gcn, layers: 5, width: 512, dropout: 0.2, lr: 0.005, weight_decay: 0.001, epochs: 200}
