"""Users' own Python: which files it depends on, and running it from exactly those, here or on another node."""
