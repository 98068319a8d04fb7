description: Table 3. Accuracy, macro-F1 and latency of the backbones and of the method, each trained alone.
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
defaults: own
metric: macro_f1
params:
  analysis.cost: true
ablation:
  GCN: {method: supervised}
  GAT: {method: supervised, backbone.model: gat}
  GraphSAGE: {method: supervised, backbone.model: sage}
  GIN: {method: supervised, backbone.model: gin}
  DIFFormer: {method: supervised, backbone.model: difformer}
  CoBFormer: {method: supervised, backbone.model: cobformer}
  Proxy-Purifier: {method: proxy_purifier}
  Proxy-Purifier (joint): {method: proxy_purifier, align.mode: joint}
report: {rows: variant, columns: dataset, spread: std, metrics: [test_accuracy, test_macro_f1, latency_ms, latency_ratio]}
