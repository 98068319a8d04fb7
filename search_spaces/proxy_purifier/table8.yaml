description: Table 8. The proxy's depth.
method: proxy_purifier
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
defaults: own
metric: macro_f1
params:
  purifier.width: 512  # the paper's
  proxy.width: 2048
grid:
  proxy.depth: [1, 2, 3]
report: {rows: proxy.depth, columns: dataset, spread: std}
