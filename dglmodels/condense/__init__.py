"""Methods that shrink a graph to a few nodes, and the evaluation that they share."""
