"""A backbone as a node classifier: training it on labels, storing it, and predicting with it."""
