description: How many eigenvectors the published method needs for a 60-node Citeseer, under both ways to build its adjacency.
method: gdem
dataset: planetoid/citeseer
seeds: 10
params:
  distill.start: perceptron
  distill.nodes: 60
grid:
  distill.eigenvectors: [60, 45, 30, 20, 10]
  distill.adjacency: [laplacian, filter]
