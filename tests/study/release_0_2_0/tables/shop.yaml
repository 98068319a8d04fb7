method: supervised
dataset: shop
seeds: 1
params:
  backbone: {width: 4, epochs: 15, lr: 0.05}
