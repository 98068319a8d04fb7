"""Stage functions. They run on workers, and an edit to one retrains what depends on it."""
