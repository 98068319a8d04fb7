description: GDEM from class centres, beside the strongest other methods.
seeds: 5
defaults: own
params:
  evaluate.epochs: 300
grid:
  setting:
    - {dataset: planetoid/cora, distill.nodes: 70}
    - {dataset: planetoid/citeseer, distill.nodes: 60}
ablation:
  GDEM: {method: gdem}
  GECC: {method: gecc}
  SFGC: {method: sfgc}
  SGDD: {method: sgdd}
report: {rows: variant, columns: dataset, spread: std, metrics: [test_accuracy, distill_seconds]}
