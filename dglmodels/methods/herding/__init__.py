"""Herding (Welling, 2009)."""
