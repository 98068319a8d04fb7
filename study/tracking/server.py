"""Where MLflow keeps its runs: the results folder's SQLite file, or the server that MLFLOW_TRACKING_URI names."""

from __future__ import annotations

import logging
import os
import re
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from filelock import FileLock

from study.store.files import PARTIAL

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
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
        user, _, password = (
            (re.findall(r"://(.*)@", self.uri) or [""])[0].partition(":") if self.remote else ("", "", "")
        )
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
        if not self.remote:
            with FileLock(self._lock):
                self._prepare_database()
        return mlflow.MlflowClient(self.uri)

    def _prepare_database(self) -> None:
        """Creation is not atomic in MLflow, so it happens under another name."""
        from mlflow.store.db.utils import _initialize_tables, create_sqlalchemy_engine
        from sqlalchemy import event

        if self.database.exists():
            try:
                self._follow_move()
                return
            except sqlite3.OperationalError as error:
                if "no such table" not in str(error):
                    raise
            except sqlite3.DatabaseError:
                pass
            self.database.replace(self.database.with_name(f"mlflow.db.damaged-{uuid.uuid4().hex[:8]}"))
        partial = self.database.with_name(uuid.uuid4().hex + PARTIAL)
        engine = create_sqlalchemy_engine(_sqlite_uri(partial))
        # Hundreds of migrations would each wait for the disk, and the file only counts once it is renamed.
        event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
        _initialize_tables(engine)
        engine.dispose()
        self.database.with_name("mlflow.db-journal").unlink(missing_ok=True)
        partial.replace(self.database)
        _forget_connections(self.uri)

    def _follow_move(self) -> None:
        """MLflow stores artifact paths absolute, and finds nothing after the folder has moved."""
        here = self.artifacts.as_uri()
        with closing(sqlite3.connect(self.database, timeout=60)) as database, database:
            for (location,) in database.execute("SELECT artifact_location FROM experiments").fetchall():
                before, found, _ = location.rpartition("/mlartifacts/")
                if found and (before := f"{before}/mlartifacts") != here:
                    for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                        moved = f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE instr({column}, ?) = 1"
                        database.execute(moved, (here, len(before) + 1, before))


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{re.sub('[%?#]', lambda match: quote(match[0]), str(path))}"


def _forget_connections(uri: str) -> None:
    """In a long-lived process, MLflow's pool may still hold a file that has since been deleted."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    if engine := SqlAlchemyStore._engine_map.get(uri):
        engine.dispose()
