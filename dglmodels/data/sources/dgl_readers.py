"""Flickr and Reddit, through DGL's readers, from archives that are already on disk."""

from __future__ import annotations

import contextlib
import io
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import dgl

from dglmodels.data.arrays import from_dgl
from dglmodels.data.graph import GraphData


def read_flickr(archive: Path) -> GraphData:
    return _read(dgl.data.FlickrDataset, archive)


def read_reddit(archive: Path) -> GraphData:
    return _read(dgl.data.RedditDataset, archive)


def _read(reader: type, archive: Path) -> GraphData:
    def unpack(dataset: Any) -> None:
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(dataset.raw_path)

    offline = type(reader.__name__, (reader,), {"download": unpack, "save": lambda dataset: None})
    with tempfile.TemporaryDirectory(prefix="study-") as folder, contextlib.redirect_stdout(io.StringIO()):
        return from_dgl(offline(raw_dir=folder)[0], archive)
