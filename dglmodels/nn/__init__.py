"""What models are built from: graphs, features and layers, all with a leading axis for the members of a pack."""
