"""A user's own module of dgl.nn layers, as a backbone with one member."""
