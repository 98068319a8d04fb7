"""LinguGKD (Hu et al., 2024): each layer of a GNN is drawn towards a tuned decoder's reading of as many hops."""
