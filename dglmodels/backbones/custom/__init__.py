"""A model from outside this project as a backbone: a user's own, or a layer of DGL or PyG."""
