"""The cache of text embeddings."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dglmodels.data.folders import cache_folder
from dglmodels.spec.config import Config
from study import fingerprint
from study.data.encoders import find_encoder
from study.digest import digest

if TYPE_CHECKING:
    from dglmodels.text_embedding import EncoderConfig


@dataclass(frozen=True)
class TextSettings:
    encoder: str
    prefix: str = ""
    trust_remote_code: bool = False
    precision: str = "fast"

    @staticmethod
    def of(params: Config, precision: str) -> TextSettings | None:
        """None where the configuration embeds no text."""
        if "text.encoder" not in params:
            return None
        return TextSettings(params["text.encoder"], params["text.prefix"], params["text.trust_remote_code"], precision)

    @property
    def label(self) -> str:
        return f"{self.encoder} after {self.prefix!r}" if self.prefix else self.encoder


class Embedding:
    """Some texts under one encoder. Its key is known without embedding anything."""

    def __init__(self, texts_digest: str, settings: TextSettings, folder: Path) -> None:
        self._settings, self._version = settings, find_encoder(settings.encoder, folder)
        # The pooling follows from the model's files and from this code.
        code = fingerprint.of_modules("dglmodels.text_embedding")
        how = settings.prefix, settings.trust_remote_code, settings.precision
        self.key = digest(texts_digest, self._version.identity or settings.encoder, code, how)
        self.path = cache_folder() / "embeddings" / f"{self.key}.npy"

    def load(self, read_texts: Callable[[], Sequence[str]]) -> np.ndarray:
        if self.path.exists() and not self._is_intact():
            self.path.unlink()
        if not self.path.exists():
            from dglmodels.text_embedding import embed_to_file

            embed_to_file(read_texts(), self.encoder_config(), self.path)
        embeddings: np.ndarray = np.load(self.path, mmap_mode="r")
        return embeddings

    def encoder_config(self) -> EncoderConfig:
        from dglmodels.text_embedding import EncoderConfig, cannot_load

        settings, version = self._settings, self._version
        if version.identity is None:
            raise cannot_load(version.name, "It is no folder, and Hugging Face gives no such model.")
        return EncoderConfig(
            version.name,
            revision=version.revision,
            prefix=settings.prefix,
            trust_remote_code=settings.trust_remote_code,
            allow_bfloat16=settings.precision == "fast",
        )

    def _is_intact(self) -> bool:
        try:
            found = hashlib.sha256(np.load(self.path, mmap_mode="r").data).hexdigest()
            return found == self.path.with_suffix(".sha256").read_text()
        except (OSError, ValueError, EOFError):
            return False
