"""The results folder's SQLite file: making it, and bringing it up to the installed MLflow."""

from __future__ import annotations

import re
import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dglmodels.files import atomically
from study.errors import RunError


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{re.sub('[%?#]', lambda match: quote(match[0]), str(path))}"


def prepare(database: Path) -> Path | None:
    """Afterwards the installed MLflow can open it. Returns the backup, if it had to be migrated."""
    revision = _schema_of(database)
    if revision is None:
        _create(database)
        return None
    current, known = _installed_schemas()
    if revision == current:
        return None
    if revision not in known:
        raise RunError(f"a newer MLflow wrote {database.name}. Upgrade MLflow, or move that file away to rebuild it")
    return _migrate(database, revision)


def _schema_of(database: Path) -> str | None:
    """A missing, empty or damaged file has none."""
    if not database.exists():
        return None
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
                return None
            return next((str(row[0]) for row in connection.execute("SELECT version_num FROM alembic_version")), None)
    except sqlite3.OperationalError:  # it is locked or unreadable, which is no damage
        raise
    except sqlite3.DatabaseError:
        return None


@cache
def _installed_schemas() -> tuple[str | None, set[str]]:
    """The latest, and all."""
    from alembic.script import ScriptDirectory

    migrations = ScriptDirectory(str(files("mlflow.store.db_migrations")))
    return migrations.get_current_head(), {script.revision for script in migrations.walk_revisions()}


def _create(database: Path) -> None:
    """MLflow creates its tables in many steps, so that happens under another name."""
    import mlflow

    if database.exists():
        database.replace(database.with_name(f"{database.name}.damaged-{uuid.uuid4().hex[:8]}"))
    database.with_name(f"{database.name}-journal").unlink(missing_ok=True)
    with atomically(database) as partial, _without_waiting_for_the_disk(partial):
        mlflow.MlflowClient(sqlite_uri(partial))


def _migrate(database: Path, revision: str) -> Path:
    """A copy is migrated, since a migration that stops halfway leaves a database that nothing can open."""
    backup = database.with_name(f"{database.name}.backup-{revision}")
    with atomically(backup) as partial:
        _copy(database, partial)
    with atomically(database) as partial:
        _copy(database, partial)
        command = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_uri(partial)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            raise RunError(f"{database.name} could not be migrated. Move it away to rebuild it. {reason}")
    return backup


def _copy(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source, timeout=60)) as ours, closing(sqlite3.connect(target)) as theirs:
        ours.backup(theirs)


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
