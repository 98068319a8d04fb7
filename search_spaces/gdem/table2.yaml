description: Table 2. GDEM and its baselines at the published sizes, and the whole graph.
seeds: 10
defaults: own
grid:
  setting:
    - {dataset: planetoid/citeseer, distill.nodes: [30, 60, 120]}
    - {dataset: planetoid/pubmed, distill.nodes: [15, 30, 60]}
    - {dataset: ogbn-arxiv, distill.nodes: [90, 454, 909]}
    - {dataset: flickr, distill.nodes: [44, 223, 446]}
    - {dataset: reddit, distill.nodes: [76, 153, 769]}
    - {dataset: squirrel, distill.nodes: [32, 65, 130]}
    - {dataset: twitch-gamers, distill.nodes: [84, 420, 840]}
    - {dataset: planetoid/cora, distill.nodes: [70]}  # not on the slides
ablation:
  GDEM: {method: gdem, distill.start: perceptron}
  Random: {method: random}
  Coarsening: {method: coarsening}
  Herding: {method: herding}
  K-Center: {method: kcenter}
  GCond: {method: gcond}
  SFGC: {method: sfgc}
  SGDD: {method: sgdd}
  Whole graph: {method: whole}
report: {rows: [dataset, distill.nodes], columns: variant, spread: std, metrics: [test_accuracy, nodes, share_of_nodes, share_of_training_nodes]}
