"""SGDD (Yang et al., 2023): GCond with edges that also read the nodes' positions, and a term for the real structure."""
