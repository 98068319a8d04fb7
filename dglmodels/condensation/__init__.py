"""What the methods that shrink a graph share: its size, its class budgets, its evaluation and its export."""
