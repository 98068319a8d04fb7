description: Table 5. Each backbone with and without compression.
method: proxy_purifier
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
defaults: own
metric: macro_f1
params:
  purifier.width: 512  # the paper's
grid:
  backbone.model: [gcn, sage, gat, gin]
ablation:
  no compression: {proxy.depth: 0}
  compression: {}
report: {rows: [backbone.model, variant], columns: dataset, spread: std}
