"""The type in which text embeddings are kept."""

HALF_PRECISION_FROM = 1 << 28
"""Text embeddings with more values than this are kept as float16."""
