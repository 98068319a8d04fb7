"""ENGINE (Zhu et al., 2024): a small side network of GNNs reads a frozen language model's layers."""
