"""The bridge to dglmodels.data: data sets as arrays keyed by content."""
