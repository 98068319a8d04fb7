# The same 120 cells as baseline/stock_study.py. against_stock.py sets the data set.
name: bench-proxy-purifier
method: proxy_purifier
seeds: 5
metric: macro_f1
params:
  data: {split: given, normalize: none}
  backbone: {model: gcn, width: 256, layers: 2, dropout: 0.5, lr: 1e-2, weight_decay: 5e-4, epochs: 200}
  purifier: {width: 512, dropout: 0.1}
  align: {mode: frozen, nodes: all, targets: raw, lr: 1e-3, epochs: 200, batch_size: null}
  head: {lr: 1e-2, epochs: 300}
grid:
  align.kl_weight: [1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1]
  purifier.depth: [1, 2, 3, 4]
