description: Figure 8. Sensitivity to the KL weight.
method: proxy_purifier
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
metric: macro_f1
params:
  purifier.width: 512  # the paper's
sensitivity:
  align.kl_weight: [0, 1e-4, 1e-2, 1e-1, 1]
