"""Fast products, Adam and CUDA graphs. Each computes what a plain torch call would, and is tested against that."""
