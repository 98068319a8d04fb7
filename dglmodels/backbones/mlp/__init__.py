"""A perceptron, which ignores the edges."""
