description: Joint training against a backbone with the same search budget.
dataset: [cora, citeseer]
seeds: 3
metric: macro_f1
params:
  # Where both searches started: the untuned backbone, and a first guess at joint training.
  backbone: {dropout: 0.5, weight_decay: 5e-4, lr: 1e-2}
  align: {weight: 10, smoothing: 0, classifier_input: z, lr: 1e-3}
  purifier: {depth: 0, width: 256}
  text.encoder: sentence-transformers/all-MiniLM-L6-v2
grid:
  data.split: [random, per_class]
ablation:
  backbone: {method: supervised}
  joint: {method: proxy_purifier, align.mode: joint}
search:
  trials: 24
  prune_after: 1
  confirm_seeds: 10
  space:
    backbone.dropout: {low: 0.2, high: 0.8}
    backbone.weight_decay: {low: 1e-4, high: 2e-2, log: true}
    backbone.lr: {low: 2e-3, high: 3e-2, log: true}
    align.weight: {low: 1, high: 100, log: true}
    align.smoothing: {low: 0, high: 2}
    align.classifier_input: [z, p, both]
    align.lr: {low: 1e-3, high: 2e-2, log: true}
    purifier.depth: [0, 2]
    text.encoder: [sentence-transformers/all-MiniLM-L6-v2, sentence-transformers/all-mpnet-base-v2]
report: {rows: variant, columns: [dataset, data.split], spread: std}
