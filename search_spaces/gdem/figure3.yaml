description: Figure 3. Sensitivity to α and β. The training curves show total variation, as in Figure 5.
method: gdem
dataset: planetoid/pubmed
seeds: 10
params:
  distill.start: perceptron
  distill.nodes: 30
sensitivity:
  distill.alpha: [0, 1e-3, 1e-2, 1e-1, 10]
  distill.beta: [0, 1e-7, 1e-6, 1e-4, 1e-3]
