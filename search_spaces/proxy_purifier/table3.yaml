description: Table 3. Scores and times of the backbones, the language-model rivals and the method. The rivals need GPUs.
dataset: [cora, citeseer, pubmed, wikics, ogbn-arxiv]
seeds: 10
defaults: own
metric: macro_f1
params:
  analysis.new_node: true
# The rivals run on their small default models. docs/language-models.md has the papers'.
ablation:
  GCN: {method: supervised, analysis.cost: true}
  GAT: {method: supervised, backbone.model: gat, analysis.cost: true}
  GraphSAGE: {method: supervised, backbone.model: sage, analysis.cost: true}
  GIN: {method: supervised, backbone.model: gin, analysis.cost: true}
  DIFFormer: {method: supervised, backbone.model: difformer, analysis.cost: true}
  CoBFormer: {method: supervised, backbone.model: cobformer, analysis.cost: true}
  ENGINE: {method: engine}
  TAPE: {method: tape}
  OFA: {method: ofa}
  GraphAdapter: {method: graphadapter}
  LinguGKD: {method: lingugkd}
  LOGIN: {method: login}
  GraphGPT: {method: graphgpt}
  PATTON: {method: patton}
  Proxy-Purifier: {method: proxy_purifier, analysis.cost: true}
  Proxy-Purifier (joint): {method: proxy_purifier, align.mode: joint, analysis.cost: true}
  Text student: {method: text_student, analysis.cost: true}
report:
  rows: variant
  columns: dataset
  spread: std
  metrics: [test_accuracy, test_macro_f1, new_node_ms, latency_ms, latency_ratio]
