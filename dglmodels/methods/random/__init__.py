"""A coreset of training nodes that are picked at random."""
