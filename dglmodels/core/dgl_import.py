"""DGL, imported only after this package has prepared for it."""

import dgl

__all__ = ["dgl"]
