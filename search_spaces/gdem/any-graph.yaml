description: GDEM at 1% of the nodes with no tuning, beside its start and the whole graph. Set `dataset` to your own.
dataset: [squirrel-filtered, cora]
seeds: 3
params:
  distill.ratio: 0.01
  evaluate.epochs: 300
ablation:
  GDEM: {method: gdem}
  Its start alone: {method: gdem, distill.epochs: 0}
  Plain centres alone: {method: gdem, distill.epochs: 0, centres.kind: plain, centres.stretch: none}
  Whole graph: {method: whole}
report: {rows: dataset, columns: variant, spread: std}
