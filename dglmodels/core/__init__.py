"""What every model is built from: the member axis, sparse products, graphs and the training loop."""
