"""Proxy-Purifier (Chen et al.): compress a text encoder's knowledge into a graph model that runs without it."""


def is_narrow(hidden_width: int, z_width: int) -> bool:
    """Whether a purifier's last hidden layer is so narrow that its covariances cost a CPU less than p does."""
    return 2 * hidden_width <= z_width
