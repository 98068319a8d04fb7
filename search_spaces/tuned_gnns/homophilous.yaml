description: Luo et al.'s tuned GNNs on citation, co-purchase and co-author graphs. Each seed draws its own split.
method: supervised
seeds: 5
params: {backbone.input_dropout: 0}
ablation:
  Cora:  # published: 85.10 ± 0.67
    dataset: planetoid/cora
    data.split: per_class
    data.normalize: none
    backbone: {model: gcn, layers: 3, width: 512, dropout: 0.7, lr: 0.001, weight_decay: 5.0e-4, epochs: 500}
  Citeseer:  # published: 73.14 ± 0.67
    dataset: planetoid/citeseer
    data.split: per_class
    data.normalize: none
    backbone: {model: gcn, layers: 2, width: 512, dropout: 0.5, lr: 0.001, weight_decay: 0.01, epochs: 500}
  Pubmed:  # published: 81.12 ± 0.52
    dataset: planetoid/pubmed
    data.split: per_class
    data.normalize: none
    backbone: {model: gcn, layers: 2, width: 256, dropout: 0.7, lr: 0.005, weight_decay: 5.0e-4, epochs: 500}
  Computers:  # published: 94.09 ± 0.37
    dataset: amazon-computers
    data.normalize: rows
    backbone: {model: gat, layers: 2, width: 64, heads: 1, norm: layer,
               dropout: 0.5, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
  Photo:  # published: 96.78 ± 0.23
    dataset: amazon-photo
    data.normalize: rows
    backbone: {model: sage, layers: 6, width: 64, residual: true, norm: layer,
               dropout: 0.2, lr: 0.001, weight_decay: 5.0e-5, epochs: 1000}
  CS:  # published: 96.38 ± 0.11
    dataset: coauthor-cs
    data.normalize: rows
    backbone: {model: sage, layers: 2, width: 512, residual: true, norm: layer,
               dropout: 0.5, lr: 0.001, weight_decay: 5.0e-4, epochs: 1500}
  Physics:  # published: 97.46 ± 0.10
    dataset: coauthor-physics
    data.normalize: rows
    backbone: {model: gcn, layers: 2, width: 64, residual: true, norm: layer,
               dropout: 0.3, lr: 0.001, weight_decay: 5.0e-4, epochs: 1500}
