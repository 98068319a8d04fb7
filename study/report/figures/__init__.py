"""The report's figures, by kind of design."""
