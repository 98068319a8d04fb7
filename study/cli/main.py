"""The `study` command."""

from __future__ import annotations

import errno
import gc
import io
import sys
from collections.abc import Callable

import typer

from study.cli import browsing, housekeeping, models, running, ui
from study.errors import RunError, StudyError

_REFUSED_BY_THE_DISK = (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.EDQUOT)

app = typer.Typer(
    help="Hyperparameter studies for graph learning. Try `study run demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks show local variables, which may hold credentials
    rich_markup_mode=None,
)
_COMMANDS: list[Callable[..., None]] = [
    *(running.run, running.plan, running.fetch),
    *(browsing.report, browsing.compare, browsing.list_studies, browsing.status, ui.ui),
    *(models.export, models.predictions, models.predict),
    *(housekeeping.params, housekeeping.datasets, housekeeping.schema),
    *(housekeeping.merge, housekeeping.doctor, housekeeping.clean),
]
for command in _COMMANDS:
    app.command(command.__name__.partition("_")[0])(command)


def main() -> None:
    gc.set_threshold(50_000)  # imports and plans make many objects, and hardly any garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="study")
    except (StudyError, RunError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, StudyError) else 1)
    except OSError as error:
        if error.errno not in _REFUSED_BY_THE_DISK:
            raise
        print(f"{error.filename or 'a file cannot be written'}: {error.strerror}", file=sys.stderr)
        sys.exit(1)
    finally:
        # Python's last collection walks through all that Ray and MLflow have imported. Without it, torch reports leaks.
        if "torch" not in sys.modules:
            gc.freeze()
