"""GPR-GNN (Chien et al., 2021)."""
