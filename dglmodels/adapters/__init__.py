"""Running ordinary modules of DGL and PyG, unchanged, on this project's kernels."""
