"""Parameters that name a language model or a file. What they name joins the key, and workers get it ready to use."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dglmodels.spec.params import LANGUAGE_MODEL, ModelSource
from study.data.encoders import find_encoder
from study.digest import digest

_MOST_BYTES = 100 << 20


@dataclass(frozen=True)
class Reference:
    identity: object = None
    value: Any = None
    """What a stage gets: a ModelSource, or a file's bytes."""
    problem: str | None = None


def find_reference(kind: str, name: str, folder: Path) -> Reference:
    return _language_model(name, folder) if kind == LANGUAGE_MODEL else _file(folder / Path(name).expanduser())


def _language_model(name: str, folder: Path) -> Reference:
    version = find_encoder(name, folder)
    if version.identity is None:
        advice = "On an offline machine, run `study fetch` elsewhere first, or give a local folder"
        return Reference(problem=f"it is no folder, and Hugging Face gives no such model. {advice}")
    return Reference(version.identity, ModelSource(version.name, version.revision, digest(version.identity)))


def _file(path: Path) -> Reference:
    if not path.is_file():
        return Reference(problem=f"there is no file {path}")
    if path.stat().st_size > _MOST_BYTES:
        return Reference(problem=f"it is larger than {_MOST_BYTES >> 20} MB")
    content = path.read_bytes()
    return Reference(hashlib.sha256(content).hexdigest(), content)
