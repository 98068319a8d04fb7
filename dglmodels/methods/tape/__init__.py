"""TAPE (He et al., 2024): three GNNs, on a node's text, on a generator's explanation, and on its ranked classes."""
