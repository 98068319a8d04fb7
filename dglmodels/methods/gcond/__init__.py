"""GCond (Jin et al., 2022): match the gradients of a GNN on the synthetic graph to those on the real one."""
