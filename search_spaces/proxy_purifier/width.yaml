description: What the purifier's width costs at inference, and what it gains.
method: proxy_purifier
dataset: cora
seeds: 3
defaults: own
metric: macro_f1
params:
  analysis.cost: true
ablation:
  the paper's 512: {purifier.width: 512}
  the default: {}
  joint: {align.mode: joint}
report: {spread: std, metrics: [test_macro_f1, latency_ms, latency_ratio]}
