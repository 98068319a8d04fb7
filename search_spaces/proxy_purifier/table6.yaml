description: Table 6. KL against moment matching and MMD.
method: proxy_purifier
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
defaults: own
metric: macro_f1
params:
  purifier.width: 512  # the paper's
grid:
  align.regularizer: [kl, moments, mmd]
report: {rows: align.regularizer, columns: dataset, spread: std}
