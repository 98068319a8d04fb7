"""The reference for the methods that shrink a graph: their evaluator, trained on the real graph."""
