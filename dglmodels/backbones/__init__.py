"""Node encoders. Each is one file and one line of `registry.py`."""
