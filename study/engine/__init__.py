"""One run of a study, from its plan to its report."""
