"""Proxy-Purifier (Chen et al.): compress a text encoder's knowledge into a graph model that runs without it."""
