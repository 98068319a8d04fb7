"""Where MLflow keeps its runs: the results folder's SQLite file, or the server that MLFLOW_TRACKING_URI names."""

from __future__ import annotations

import logging
import os
import re
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from filelock import FileLock

from dglmodels.files import atomically
from study.environment import environment

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
# A pooled connection would go on writing to a database that has since been deleted.
_NO_POOL = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}
_CREDENTIALS = re.compile(r"(?<=://)([^/\s]*)@")


class Server:
    def __init__(self, results: Path) -> None:
        self.remote = os.environ.get("MLFLOW_TRACKING_URI") or None
        self.database, self.artifacts = results / "mlflow.db", results / "mlartifacts"
        self.uri = self.remote or _sqlite_uri(self.database)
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
            if not _has_tables(self.database):
                self._create_database()
            return mlflow.MlflowClient(self.uri)

    def _create_database(self) -> None:
        """MLflow creates its tables in many steps, so that happens under another name."""
        import mlflow

        if self.database.exists():
            self.database.replace(self.database.with_name(f"mlflow.db.damaged-{uuid.uuid4().hex[:8]}"))
        self.database.with_name("mlflow.db-journal").unlink(missing_ok=True)
        with atomically(self.database) as partial, _without_waiting_for_the_disk(partial):
            mlflow.MlflowClient(_sqlite_uri(partial))


def _has_tables(database: Path) -> bool:
    """A missing, empty or damaged file has none."""
    if not database.exists():
        return False
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            (entries,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
            return bool(entries)
    except sqlite3.OperationalError:  # it is locked or unreadable, which is no damage
        raise
    except sqlite3.DatabaseError:
        return False


@contextmanager
def _without_waiting_for_the_disk(database: Path) -> Iterator[None]:
    """Each of hundreds of migrations would wait, although the file only counts once it is renamed."""
    from sqlalchemy import Engine, event

    def on_connect(connection: Any) -> None:
        if database.name in str(connection.engine.url):
            connection.connection.execute("PRAGMA synchronous = OFF")

    event.listen(Engine, "engine_connect", on_connect)
    try:
        yield
    finally:
        event.remove(Engine, "engine_connect", on_connect)


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{re.sub('[%?#]', lambda match: quote(match[0]), str(path))}"
