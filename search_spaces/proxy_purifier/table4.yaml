description: Table 4. The components, one by one.
method: proxy_purifier
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
defaults: own
metric: macro_f1
params:
  purifier.width: 512  # the paper's
ablation:
  no compression: {proxy.depth: 0}
  proxy only: {purifier.depth: 0, align.kl_weight: 0}
  proxy and purifier: {align.kl_weight: 0}
  proxy and KL: {purifier.depth: 0}
  full model: {}
report: {rows: variant, columns: dataset, spread: std}
