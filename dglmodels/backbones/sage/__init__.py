"""GraphSAGE with the mean aggregator (Hamilton et al., 2017)."""
