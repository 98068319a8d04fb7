description: Is text the cause of a gain? Each mode beside the same schedule with shuffled text and with none.
method: proxy_purifier
dataset: [cora, citeseer]
seeds: [20, 21, 22, 23, 24, 25, 26, 27, 28, 29]  # none of them chose the defaults
defaults: own
metric: macro_f1
grid:
  data.split: [random, per_class]
ablation:
  backbone: {method: supervised}
  frozen: {purifier.width: 512}
  "frozen, shuffled text": {purifier.width: 512, align.targets: shuffled}
  "frozen, no alignment": {purifier.width: 512, align.epochs: 0}
  joint: {purifier.width: 256, align.mode: joint}
  "joint, shuffled text": {purifier.width: 256, align.mode: joint, align.targets: shuffled}
  "joint, no alignment": {purifier.width: 256, align.mode: joint, align.weight: 0}
  "GNN on text (needs the encoder)": {method: supervised, data.features: text}
report: {rows: variant, columns: [dataset, data.split], spread: std}
