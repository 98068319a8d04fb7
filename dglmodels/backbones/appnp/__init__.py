"""APPNP (Gasteiger et al., 2019)."""
