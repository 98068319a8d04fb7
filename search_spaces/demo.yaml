description: Both methods and their references on a small synthetic graph. It needs no network.
dataset: demo
seeds: 3
defaults: own
params:
  backbone: {width: 64, epochs: 100}
  purifier.width: 64
  distill: {nodes: 16, epochs: 500}
  evaluate: {width: 64, epochs: 300}
ablation:
  GCN: {method: supervised}
  Proxy-Purifier: {method: proxy_purifier}
  "Proxy-Purifier, joint": {method: proxy_purifier, align.mode: joint}
  "GDEM, 16 nodes": {method: gdem}
  "Random, 16 nodes": {method: random}
