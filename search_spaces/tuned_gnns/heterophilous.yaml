description: Luo et al.'s tuned GNNs on Roman-empire and Amazon-ratings, over their first three splits.
method: supervised
seeds: 3
params: {backbone.input_dropout: 0}
grid:
  recipe:
    - dataset: roman-empire  # published: 91.27 ± 0.20
      backbone: {model: gcn, layers: 9, width: 512, input_linear: true, residual: true, norm: batch,
                 dropout: 0.5, lr: 0.001, weight_decay: 0, epochs: 2500}
    - dataset: amazon-ratings  # published: 55.54 ± 0.51
      backbone: {model: gat, layers: 4, width: 512, heads: 1, residual: true, norm: batch,
                 dropout: 0.5, lr: 0.001, weight_decay: 0, epochs: 2500}
