"""GAT (Veličković et al., 2018)."""
