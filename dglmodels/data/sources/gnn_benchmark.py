"""The Amazon and Coauthor graphs, from DGL's archives. DGL's own reader would make their features dense."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

import numpy as np

from dglmodels.data.arrays import CSR_PARTS, csr_from
from dglmodels.data.graph import GraphData, build


def read(archive: Path) -> GraphData:
    with zipfile.ZipFile(archive) as zipped:
        by_suffix = {Path(name).suffix: name for name in zipped.namelist() if not name.startswith("__MACOSX")}
        arrays = np.load(io.BytesIO(zipped.read(by_suffix[".npz"])))
    adjacency, x = (csr_from(*(arrays[f"{name}_{part}"] for part in CSR_PARTS)) for name in ("adj", "attr"))
    return build(archive, np.stack(adjacency.nonzero()), x=x, y=arrays["labels"])
