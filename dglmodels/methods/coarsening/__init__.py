"""Local variation coarsening by neighbourhoods (Loukas, 2019), used for training as in Huang et al. (2021)."""

SMALLEST_COMPONENT = 11
"""Smaller connected components are dropped."""
