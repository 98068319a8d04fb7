description: Table 5. The time to distil Pubmed to 30 nodes. GDEM distils once, and its rivals once for each architecture.
dataset: planetoid/pubmed
seeds: 10
defaults: own
params:
  distill.nodes: 30
grid:
  distillation:
    - {method: gdem, distill.start: perceptron}
    - {method: [gcond, sgdd], distill.matched: [gcn, sgc, appnp, chebnet, bernnet, gprgnn]}
report: {spread: std, metrics: [spectrum_seconds, init_seconds, distill_seconds]}
