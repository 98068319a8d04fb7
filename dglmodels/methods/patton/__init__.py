"""PATTON (Jin et al., 2023): one BERT reads a node with its neighbours, after pre-training on the graph's links."""
