description: Figures 6 and 7. Robustness to feature noise and edge deletion at test time.
method: proxy_purifier
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
defaults: own
metric: macro_f1
ablation:
  GCN: {method: supervised}
  GAT: {method: supervised, backbone.model: gat}
  GraphSAGE: {method: supervised, backbone.model: sage}
  GIN: {method: supervised, backbone.model: gin}
  Proxy-Purifier: {purifier.width: 512}
  Proxy-Purifier (joint): {align.mode: joint, purifier.width: 256}
robustness: {feature_noise: [0, 0.5, 1, 2, 4], edge_drop: [0, 0.2, 0.4, 0.6, 0.8], draws: 10}
