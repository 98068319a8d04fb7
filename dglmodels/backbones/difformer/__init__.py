"""DIFFormer-s (Wu et al., 2023): linear attention over all nodes beside a graph convolution."""
