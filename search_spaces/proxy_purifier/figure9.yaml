description: Figure 9. Sensitivity to the purifier's depth and width.
method: proxy_purifier
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
metric: macro_f1
params:
  purifier.width: 512  # the paper's
sensitivity:
  purifier.depth: [1, 3, 4]
  purifier.width: [128, 256, 1024]
