name: search-joint
method: proxy_purifier
seeds: 3
params:
  data: {split: given, normalize: none}
  align.mode: joint
  purifier.width: 256
search:
  trials: 64
  space:
    backbone.dropout: {low: 0.2, high: 0.8}
    backbone.weight_decay: {low: 1e-4, high: 2e-2, log: true}
    backbone.lr: {low: 2e-3, high: 3e-2, log: true}
    align.weight: {low: 1, high: 100, log: true}
    align.lr: {low: 1e-3, high: 2e-2, log: true}
