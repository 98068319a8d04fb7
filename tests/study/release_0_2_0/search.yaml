method: supervised
dataset: demo
seeds: 1
params:
  backbone: {width: 2, epochs: 15}
search: {trials: 3, confirm_seeds: 2, space: [backbone.lr]}
