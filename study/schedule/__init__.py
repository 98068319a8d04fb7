"""Which tasks are missing, which are ready, and which go to a worker together."""
