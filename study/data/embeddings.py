"""The cache of text embeddings."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from dglmodels.data.download import file_digest
from dglmodels.data.folders import cache_folder
from study.digest import digest


class Embedding:
    """Some texts under one encoder. Its key is known without embedding anything."""

    def __init__(self, texts_digest: str, encoder: str, folder: Path) -> None:
        local = folder / Path(encoder).expanduser()
        self._encoder = str(local) if local.is_dir() else encoder
        # A folder is known by its content, and a published model by its name.
        self.key = digest(
            texts_digest, _content(local) if local.is_dir() else encoder.removeprefix("sentence-transformers/")
        )
        self.path = cache_folder() / "embeddings" / f"{self.key}.npy"

    def load(self, read_texts: Callable[[], Sequence[str]]) -> np.ndarray:
        if self.path.exists() and not self._is_intact():
            self.path.unlink()
        if not self.path.exists():
            from dglmodels.text_embedding import embed_to_file

            embed_to_file(read_texts(), self._encoder, self.path)
        embeddings: np.ndarray = np.load(self.path, mmap_mode="r")
        return embeddings

    def _is_intact(self) -> bool:
        try:
            found = hashlib.sha256(np.load(self.path, mmap_mode="r").data).hexdigest()
            return found == self.path.with_suffix(".sha256").read_text()
        except (OSError, ValueError, EOFError):
            return False


def _content(folder: Path) -> list[tuple[str, str]]:
    files = sorted(file for file in folder.rglob("*") if file.is_file() and ".git" not in file.parts)
    return [(file.relative_to(folder).as_posix(), file_digest(file)) for file in files]
