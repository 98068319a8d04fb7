"""ChebNet (Defferrard et al., 2016)."""
