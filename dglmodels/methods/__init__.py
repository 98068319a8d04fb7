"""The built-in methods. Each is a folder, and one line of `registry.py`.

The folder's `spec.py` declares `METHOD` for planning, without torch. Its `stages.py` holds the functions that the
declaration names. Any other files hold its model, its equations and, in `fast*.py` or `folding.py`, their faster forms.
"""
