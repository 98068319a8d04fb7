description: Table 4. GDEM and GCond on Pubmed at 30 nodes, under six architectures.
dataset: planetoid/pubmed
seeds: 10
defaults: own
params:
  distill.nodes: 30
grid:
  evaluate.model: [gcn, sgc, appnp, chebnet, bernnet, gprgnn]
ablation:
  GDEM: {method: gdem}
  GCond: {method: gcond}
report: {rows: variant, columns: evaluate.model, across: evaluate.model, spread: std}
