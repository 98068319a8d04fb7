"""The built-in methods. `NAME.py` declares one, and `stages/` holds the functions that it names."""
