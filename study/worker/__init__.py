"""What runs on a worker: a pack's stage functions, on its device."""

import dglmodels  # noqa: F401 (its settings must be made before torch is imported)
