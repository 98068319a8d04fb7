"""A backbone with a linear classifier, trained on labels alone."""
