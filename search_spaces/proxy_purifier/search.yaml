description: An Optuna search over the KL weight and the purifier's depth, on Cora.
method: proxy_purifier
dataset: cora
seeds: 3
metric: macro_f1
params:
  purifier.width: 512  # the paper's
search:
  trials: 24
  confirm_seeds: 10
  space:
    align.kl_weight: {low: 1e-5, high: 1, log: true}
    purifier.depth: {low: 1, high: 4}
