"""What runs on a worker: a pack's stage functions, on its device."""
