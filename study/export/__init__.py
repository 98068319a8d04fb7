"""Taking a trained model or a small graph out of the store, and predicting with a model."""
