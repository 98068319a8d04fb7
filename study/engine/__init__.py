"""Running a study: what is missing, in which packs, in which order."""
