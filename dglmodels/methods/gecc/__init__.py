"""GECC: each class's fuzzy c-means centres of the propagated features, without edges."""
