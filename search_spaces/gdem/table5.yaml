description: Table 5. The time to distil Pubmed to 30 nodes. GDEM distils once for every architecture.
dataset: planetoid/pubmed
seeds: 10
defaults: own
params:
  distill.nodes: 30
ablation:
  GDEM: {method: gdem}
  GCond: {method: gcond}
report: {spread: std, metrics: [spectrum_seconds, init_seconds, distill_seconds]}
