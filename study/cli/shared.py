"""The options and the output that commands share. Commands import the rest when they run, to start quickly."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from study.errors import StudyError

File = Annotated[str, Argument(help="A study file, or a shipped study's name", show_default=False)]
Name = Annotated[str, Argument(help="The study's name", show_default=False)]
ResultsFolder = Annotated[Path, Option("--results", metavar="DIR", help="The results folder")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key of the file")]
Only = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Only this slice of the study")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="auto uses every GPU that Ray sees")]
PrecisionName = Annotated[str, Option(metavar="fast|float32", help="fast is bfloat16 where the hardware has it")]
Address = Annotated[str | None, Option(metavar="HOST:PORT", help="An existing Ray cluster; default: RAY_ADDRESS")]
Cpus = Annotated[int | None, Option(help="Cores to use; default: what the process is allotted")]
Gpus = Annotated[int | None, Option(help="GPUs to use; default: what the process is allotted")]
Threads = Annotated[int, Option(help="Cores for each worker; more helps few, large cells")]
Revision = Annotated[int | None, Option(help="An earlier revision")]
OutputFile = Annotated[Path | None, Option("--output", "--out", "-o", metavar="FILE", help="The file to write")]

RESULTS = Path("results")


def absolute(path: Path) -> Path:
    return path.expanduser().absolute()


def assignments(texts: Sequence[str] | None, option: str) -> list[tuple[str, Any]]:
    from study.spec.study import parse_assignment

    return [parse_assignment(text, option) for text in texts or ()]


def nearby(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def check_writable(folder: Path, consequence: str, report: Path) -> None:
    import tempfile

    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        as_it_is = f" The report as it stands is {nearby(report)}" if report.is_file() else ""
        raise StudyError(
            f"cannot write to {nearby(folder)} ({error.strerror}), so {consequence}. "
            f"Copy the results folder to a place of your own, and name that with --results.{as_it_is}"
        ) from error


def print_table(
    header: Sequence[str], body: Sequence[Sequence[str]], numeric: Sequence[bool] = (), bold: Any = frozenset()
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, name in enumerate(header):
        is_number = bool(numeric) and numeric[index]
        table.add_column(Text(name), justify="right" if is_number else "left", overflow="fold")
    for i, line in enumerate(body):
        table.add_row(*(Text(text, "bold" if (i, j) in bold else "") for j, text in enumerate(line)))
    Console(width=None if sys.stdout.isatty() else 400).print(table)
