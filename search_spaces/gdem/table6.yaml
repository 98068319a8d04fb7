description: Table 6. GDEM without each of its losses.
method: gdem
seeds: 10
defaults: own
params:
  distill.start: perceptron
grid:
  setting:
    - {dataset: planetoid/pubmed, distill.nodes: 30}
    - {dataset: twitch-gamers, distill.nodes: 420}
  evaluate.model: [gcn, sgc, appnp, chebnet, bernnet, gprgnn]
ablation:
  GDEM: {}
  no eigenbasis loss: {distill.alpha: 0}
  no orthogonality loss: {distill.gamma: 0}
  no discrimination loss: {distill.beta: 0}
report: {rows: [dataset, variant], columns: evaluate.model, across: evaluate.model, spread: none}
