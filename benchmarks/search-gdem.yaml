name: search-gdem
method: gdem
seeds: 3
params:
  distill.start: perceptron
  distill.nodes: 60
search:
  trials: 64
  space:
    distill.eigenvectors: {low: 10, high: 60}
    distill.low_share:
    distill.alpha:
    distill.beta:
    distill.gamma:
