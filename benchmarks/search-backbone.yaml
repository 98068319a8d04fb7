# The same space as baseline/stock_search.py's.
name: search-backbone
method: supervised
seeds: 3
params:
  data: {split: given, normalize: none}
  backbone: {model: gcn, layers: 2, epochs: 200}
search:
  trials: 64
  space:
    backbone.width: [64, 128, 256]
    backbone.dropout: {low: 0.0, high: 0.8}
    backbone.lr: {low: 1e-3, high: 5e-2, log: true}
    backbone.weight_decay: {low: 1e-5, high: 5e-2, log: true}
