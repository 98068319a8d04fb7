"""GDEM's start from class centres."""
