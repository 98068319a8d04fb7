"""CoBFormer (Xing et al., 2024): a GCN and a two-level transformer over METIS parts, which teach each other."""
