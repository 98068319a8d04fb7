"""Data sets as NumPy arrays. Importing this package's modules loads neither torch nor DGL."""
