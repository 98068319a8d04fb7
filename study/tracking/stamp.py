"""A note of a study's last update of the local MLflow, which tells without MLflow that none is due."""

from __future__ import annotations

from contextlib import suppress

from dglmodels.files import write_atomically
from study.digest import digest
from study.report.publish import published
from study.report.results import Results
from study.tracking.experiment import artifacts_folder, experiment_name
from study.tracking.server import Server


class Stamp:
    def __init__(self, server: Server, results: Results) -> None:
        self._server, self._results = server, results
        self._path = results.folder / ".mlflow-stamp"

    def is_current(self) -> bool:
        try:
            return self._path.read_bytes() == self._state()
        except OSError:
            return False

    def write(self) -> None:
        with suppress(OSError):  # the next run then asks MLflow
            write_atomically(self._path, self._state())

    def _state(self) -> bytes:
        """It changes with the results, and whenever anyone writes to the database or removes an artifact."""
        database, experiment = self._server.database.stat(), experiment_name(self._results.manifest)
        artifacts = sorted(map(str, artifacts_folder(experiment, self._server.artifacts).rglob("*")))
        version, _ = published(self._results.folder)
        return digest(version, experiment, artifacts, database.st_mtime_ns, database.st_size).encode()
