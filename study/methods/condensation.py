"""What a user's rival to GDEM imports."""

from dglmodels.condensation.spec import condensing_method

__all__ = ["condensing_method"]
