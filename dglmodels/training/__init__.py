"""The one training loop, and what it learns from: a learning task, its labels and a problem."""
