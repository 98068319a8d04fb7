"""OFA (Liu et al., 2024): nodes, classes, the task and edge types are all embedded sentences in one prompt graph."""
