"""GIN with ε = 0 (Xu et al., 2019)."""
