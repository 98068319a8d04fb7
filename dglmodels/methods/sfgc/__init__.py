"""SFGC (Zheng et al., 2023): a few steps on the small graph should move a GCN as many do on the real one."""
