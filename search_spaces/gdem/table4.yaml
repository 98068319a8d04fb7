description: Table 4. Pubmed at 30 nodes, under six architectures. The slides give each rival's best row in each column.
dataset: planetoid/pubmed
seeds: 10
defaults: own
params:
  distill.nodes: 30
grid:
  distillation:
    - {method: gdem, distill.start: perceptron}
    - {method: [gcond, sgdd], distill.matched: [gcn, sgc, appnp, chebnet, bernnet, gprgnn]}
  evaluate.model: [gcn, sgc, appnp, chebnet, bernnet, gprgnn]
report: {rows: [method, distill.matched], columns: evaluate.model, across: evaluate.model, spread: std}
