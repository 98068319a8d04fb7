description: Table 3. One distilled graph under six architectures.
seeds: 10
defaults: own
grid:
  setting:
    - {dataset: ogbn-arxiv, distill.nodes: 454}
    - {dataset: flickr, distill.nodes: 223}
    - {dataset: reddit, distill.nodes: 153}
    - {dataset: twitch-gamers, distill.nodes: 420}
  evaluate.model: [gcn, sgc, appnp, chebnet, bernnet, gprgnn]
ablation:
  GDEM: {method: gdem, distill.start: perceptron}
  GCond: {method: gcond}
  SFGC: {method: sfgc}
  SGDD: {method: sgdd}
report: {rows: [dataset, variant], columns: evaluate.model, across: evaluate.model, spread: none}
