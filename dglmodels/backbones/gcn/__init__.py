"""GCN (Kipf and Welling, 2017)."""
