"""BernNet (He et al., 2021)."""
