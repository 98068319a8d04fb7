"""Reading a data set as release 0.2.0 did, so that the models that it stored can be exported."""

from __future__ import annotations

from pathlib import Path

from dglmodels.data.catalog import CATALOG
from dglmodels.data.table_folder import FILE_KEYS, find_files
from dglmodels.metrics import CLASSIFICATION
from study.data.dataset import DatasetSpec, data_errors
from study.store.manifest import Row


def dataset_as_trained(row: Row, folder: Path) -> DatasetSpec:
    """That release took every numeric column for a feature, read no categories or weights, and knew only classes."""
    keys = dict(row.dataset) if isinstance(row.dataset, dict) else {"path": row.dataset}
    dataset: DatasetSpec = row.dataset
    if "data.direction" in row.params or (len(keys) == 1 and keys["path"] in CATALOG):
        return dataset
    keys |= {"task": CLASSIFICATION, "weight": False}
    path = folder / Path(keys["path"]).expanduser()
    if path.is_dir():
        from dglmodels.data.tables import Columns, numeric_columns

        columns = Columns(**{key: value for key, value in keys.items() if key not in ("path", "name", *FILE_KEYS)})
        with data_errors():
            nodes_file, _, _ = find_files(path, keys)
            keys = {"features": numeric_columns(nodes_file, columns), "categories": []} | keys
    return keys
