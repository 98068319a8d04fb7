"""Which weights an encoder's name stands for. Nothing is loaded."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dglmodels.data.folders import cache_folder
from dglmodels.files import file_digest, write_atomically
from study.digest import digest


@dataclass(frozen=True)
class EncoderVersion:
    name: str
    """A folder, or a whole name on Hugging Face."""
    revision: str | None
    """A published model's commit."""
    identity: object
    """None for a model that can be neither found here nor looked up."""


def find_encoder(encoder: str, study_folder: Path) -> EncoderVersion:
    """A folder is known by its content. A published model is known by its commit: the one on this machine, if any."""
    local = study_folder / Path(encoder).expanduser()
    if local.is_dir():
        return EncoderVersion(str(local), None, _content(local))
    names = [encoder] if "/" in encoder else [f"sentence-transformers/{encoder}", encoder]
    for look_up in (_downloaded_revision, _remembered_revision, _published_revision):
        for name in names:
            if revision := look_up(name):
                if revision != _remembered_revision(name):
                    write_atomically(_memo(name), revision)
                return EncoderVersion(name, revision, [name, revision])
    return EncoderVersion(encoder, None, None)


def _content(folder: Path) -> list[tuple[str, str]]:
    files, visited = [], set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        is_new = (real := Path(parent).resolve()) not in visited  # links may form a loop
        visited.add(real)
        subfolders[:] = sorted(set(subfolders) - {".git", ".cache", "__pycache__"}) if is_new else []
        files += [Path(parent, name) for name in names]
    return [(file.relative_to(folder).as_posix(), file_digest(file)) for file in sorted(files) if file.is_file()]


def _downloaded_revision(name: str) -> str | None:
    from huggingface_hub.constants import HF_HUB_CACHE

    return _read(Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "refs", "main"))


def _remembered_revision(name: str) -> str | None:
    """So that a node with our cache, and neither the model nor a network, finds its embeddings."""
    return _read(_memo(name))


def _published_revision(name: str) -> str | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    for file in ("config.json", "modules.json"):  # static embeddings have only the second
        with suppress(Exception):  # the errors of its HTTP client differ between releases
            return get_hf_file_metadata(hf_hub_url(name, file), timeout=10).commit_hash
    return None


def _memo(name: str) -> Path:
    return cache_folder() / "embeddings" / f"{digest(name)}.revision"


def _read(path: Path) -> str | None:
    return path.read_text().strip() if path.is_file() else None
