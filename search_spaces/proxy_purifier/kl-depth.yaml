description: The KL weight against the purifier's depth, on Cora.
method: proxy_purifier
dataset: cora
seeds: 5
metric: macro_f1
params:
  purifier.width: 512  # the paper's
grid:
  align.kl_weight: [0, 1e-4, 1e-3, 1e-2, 1e-1]
  purifier.depth: [1, 2, 3]
