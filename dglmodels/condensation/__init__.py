"""What the methods that shrink a graph share: its size, its class budgets, its evaluation and its export."""

PROBED_NODES = 10_000
"""The most validation nodes on which a probe scores a small graph."""
