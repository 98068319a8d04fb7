"""SGC (Wu et al., 2019)."""
