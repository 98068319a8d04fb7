"""Publishers' files: found on disk, or downloaded once."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from dglmodels.data.folders import cache_folder, data_folder
from dglmodels.errors import DataError
from dglmodels.files import file_digest


@dataclass(frozen=True)
class RemoteFile:
    path: str
    """Within STUDY_DATA, the download cache and a mirror."""
    url: str | None
    """None for a file that is used if the user has it."""
    sha256: str | None = None

    def on_disk(self) -> Path | None:
        folders = filter(None, [data_folder(), cache_folder() / "downloads"])
        return next((folder / self.path for folder in folders if (folder / self.path).is_file()), None)

    def fetch(self) -> Path | None:
        path = self.on_disk() or (self._download(self.url) if self.url else None)
        if path and self.sha256 and (found := file_digest(path)) != self.sha256:
            raise DataError(
                f"{path} is not the published file: its SHA-256 is {found}, not {self.sha256}. "
                "Remove it, or load your own version by its path"
            )
        return path

    def _download(self, url: str) -> Path:
        import pooch

        mirror = os.environ.get("STUDY_MIRROR")
        url = f"{mirror.rstrip('/')}/{self.path}" if mirror else url
        target = cache_folder() / "downloads" / self.path
        target.parent.mkdir(parents=True, exist_ok=True)
        pooch.get_logger().setLevel("WARNING")
        print(f"Downloading {self.path}", file=sys.stderr)
        fetcher = pooch.Pooch(target.parent, "", {target.name: self.sha256}, {target.name: url}, retry_if_failed=2)
        try:
            with FileLock(f"{target}.lock"):
                fetcher.fetch(target.name, downloader=pooch.HTTPDownloader(sys.stderr.isatty(), 1 << 20, timeout=20))
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
            raise DataError(
                f"Cannot download {target.name} ({cause}). Get it from {url} and put it in {target.parent}, "
                f"or at {self.path} under the folder STUDY_DATA"
            ) from error
        return target
