"""Searches, asked of Optuna in rounds."""
