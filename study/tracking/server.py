"""Where MLflow keeps its runs: the results folder's SQLite file, or the server that MLFLOW_TRACKING_URI names."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from filelock import FileLock

from study.environment import environment
from study.tracking.database import prepare, sqlite_uri

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
# A pooled connection would go on writing to a database that has since been deleted.
_NO_POOL = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}
_CREDENTIALS = re.compile(r"(?<=://)([^/\s]*)@")


class Server:
    def __init__(self, results: Path, say: Callable[[str], None]) -> None:
        self._say = say
        self.remote = os.environ.get("MLFLOW_TRACKING_URI") or None
        self.database, self.artifacts = results / "mlflow.db", results / "mlartifacts"
        self.own_artifacts = None if self.remote else self.artifacts
        """None where a server has its own place for them."""
        self.uri = self.remote or sqlite_uri(self.database)
        self._lock = results / "store" / "mlflow.lock"

    @property
    def shown_uri(self) -> str:
        return re.sub(r"(?<=://).*@", "", self.remote).partition("?")[0] if self.remote else str(self.database)

    def redact(self, text: str) -> str:
        credentials = re.search(r"://(.*)@", self.remote or "")
        user, _, password = (credentials[1] if credentials else "").partition(":")
        query = [pair.partition("=")[2] for pair in self.uri.partition("?")[2].split("&")]
        secrets = [
            password or user,
            *query,
            *(os.environ.get(f"MLFLOW_TRACKING_{k}", "") for k in ("PASSWORD", "TOKEN")),
        ]
        text = _CREDENTIALS.sub("", text.replace(self.uri, self.shown_uri))
        for secret in filter(None, secrets):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
        return text

    def client(self) -> Any:
        os.environ.update(QUIET | {name: os.environ.get(name, value) for name, value in _PATIENCE.items()})
        import mlflow

        # MLflow's and urllib3's own messages may hold the URI, credentials and all.
        for name in ("mlflow", "alembic", "urllib3"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        if self.remote:
            return mlflow.MlflowClient(self.uri)
        with FileLock(self._lock), environment(_NO_POOL):
            if backup := prepare(self.database):
                self._say(f"note: MLflow's database was migrated to {mlflow.__version__}. The old one is {backup}")
            return mlflow.MlflowClient(self.uri)
