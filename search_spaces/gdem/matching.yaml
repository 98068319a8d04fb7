description: What eigenbasis matching adds to plain centres, and to those that validation nodes choose.
method: gdem
seeds: 10
defaults: own
params:
  evaluate.epochs: 300
grid:
  setting:
    - {dataset: planetoid/cora, distill.nodes: 70}
    - {dataset: planetoid/citeseer, distill.nodes: 60}
    - {dataset: planetoid/pubmed, distill.nodes: 30}
ablation:
  GDEM: {}
  no eigenbasis loss: {distill.alpha: 0}
  start alone: {distill.epochs: 0}
  plain centres, matched: {centres.kind: plain, centres.stretch: none}
  plain centres alone: {centres.kind: plain, centres.stretch: none, distill.epochs: 0}
report:
  rows: dataset
  columns: variant
  spread: std
  compare: [[GDEM, start alone], [GDEM, no eigenbasis loss], ["plain centres, matched", plain centres alone]]
