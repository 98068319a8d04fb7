description: Luo et al.'s tuned GNNs on citation, co-purchase and co-author graphs. Each seed draws its own split.
method: supervised
seeds: 5
params: {backbone.input_dropout: 0}
grid:
  recipe:
    - dataset: planetoid/cora  # published: 85.10 ± 0.67
      data.split: per_class
      data.normalize: none
      backbone: {model: gcn, layers: 3, width: 512, dropout: 0.7, lr: 0.001, weight_decay: 5.0e-4, epochs: 500}
    - dataset: planetoid/citeseer  # published: 73.14 ± 0.67
      data.split: per_class
      data.normalize: none
      backbone: {model: gcn, layers: 2, width: 512, dropout: 0.5, lr: 0.001, weight_decay: 0.01, epochs: 500}
    - dataset: planetoid/pubmed  # published: 81.12 ± 0.52
      data.split: per_class
      data.normalize: none
      backbone: {model: gcn, layers: 2, width: 256, dropout: 0.7, lr: 0.005, weight_decay: 5.0e-4, epochs: 500}
    - dataset: amazon-computers  # published: 94.09 ± 0.37
      data.normalize: rows
      backbone: {model: gat, layers: 2, width: 64, heads: 1, norm: layer,
                 dropout: 0.5, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
    - dataset: amazon-photo  # published: 96.78 ± 0.23
      data.normalize: rows
      backbone: {model: sage, layers: 6, width: 64, residual: true, norm: layer,
                 dropout: 0.2, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
    - dataset: coauthor-cs  # published: 96.38 ± 0.11
      data.normalize: rows
      backbone: {model: sage, layers: 2, width: 512, residual: true, norm: layer,
                 dropout: 0.5, lr: 0.001, weight_decay: 5.0e-4, epochs: 1500}
    - dataset: coauthor-physics  # published: 97.46 ± 0.10
      data.normalize: rows
      backbone: {model: gcn, layers: 2, width: 64, residual: true, norm: layer,
                 dropout: 0.3, lr: 0.001, weight_decay: 5.0e-4, epochs: 1500}
