"""`study doctor`."""
