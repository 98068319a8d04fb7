"""What is in the catalog, and what is in the cache."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from dglmodels.data.catalog import CATALOG
from dglmodels.data.folders import cache_folder
from dglmodels.files import PARTIAL

_OUR_NAME = re.compile(rf"[0-9a-f]{{32}}(\.npy|\.sha256|\.shards|\.revision|{PARTIAL})?")


def catalog_rows() -> list[dict[str, str]]:
    return [
        {
            "name": name,
            "about": source.about,
            "split": source.split,
            "credit": source.credit,
            "source": source.files[0].url.split("/")[2] if source.files and source.files[0].url else "built in",
            "on disk": "yes" if all(file.on_disk() for file in source.files if file.url) else "no",
        }
        for name, source in CATALOG.items()
    ]


def cached_files(embeddings: bool, downloads: bool) -> Iterator[Path]:
    """What this program wrote to the cache and can make again. It is told by name, never by folder alone."""
    for kind in ("prepared", "models", "embeddings") if embeddings else ("prepared", "models"):
        yield from (path for path in (cache_folder() / kind).glob("*") if _OUR_NAME.fullmatch(path.name))
    if downloads:
        known = (cache_folder() / "downloads" / file.path for s in CATALOG.values() for file in s.files if file.url)
        yield from filter(Path.is_file, known)
