"""LOGIN (Qiao et al., 2024): a generator is consulted on the training nodes that GNNs are least sure of."""
