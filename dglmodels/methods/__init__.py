"""The built-in methods. Each is a folder, and one line of `registry.py`.

The folder's `spec.py` declares `METHOD` for planning, without torch. It names the stages' functions, which stand in
`stages.py` or, where each has much code of its own, in a file apiece. `fast*.py` and `folding.py` hold the faster forms
of a method's equations.
"""
