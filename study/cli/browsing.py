"""The commands that show results."""

from __future__ import annotations

import shutil
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from study.cli.shared import (
    RESULTS,
    Name,
    OutputFile,
    ResultsFolder,
    Revision,
    absolute,
    check_writable,
    nearby,
    print_table,
)
from study.errors import StudyError

if TYPE_CHECKING:
    from study.report.results import Results
    from study.report.table import Table


def print_results(results: Results) -> None:
    from study.report.findings import findings, warnings
    from study.report.tables import MOST_ROWS_IN_A_TERMINAL, leading_tables

    for table in leading_tables(results):
        _print_with_caption(table, MOST_ROWS_IN_A_TERMINAL)
    print("", *findings(results), *(f"warning: {warning}" for warning in warnings(results)), sep="\n")
    print(f"\nReport: {nearby(results.folder / 'report.html')}")


def _print_with_caption(table: Table, most_rows: int | None = None) -> None:
    from study.report.table import BOLD_NOTE

    print()
    print_table(table.header, body := table.body[:most_rows], table.numeric, table.bold)
    caption = table.caption if sys.stdout.isatty() else table.caption.replace(BOLD_NOTE, "")
    if len(body) < len(table.body):
        caption += f" {len(table.body) - len(body):,} more rows are in the report."
    print(f"\n{caption}")


def report(name: Name, revision: Revision = None, results: ResultsFolder = RESULTS) -> None:
    """Build the tables, figures and page again from what is stored, also during a run."""
    from study.report.publish import publish
    from study.report.results import Results

    found = Results.load(absolute(results), name, revision)
    study_folder = found.store.results / found.manifest.name
    check_writable(study_folder, "the report cannot be built again", found.folder / "report.html")
    publish(found, force=True)
    print_results(found)


def compare(
    names: Annotated[list[str], Argument(metavar="A B...", help="Studies' names or folders", show_default=False)],
    metric: Annotated[str | None, Option(help="Default: the first study's")] = None,
    output: OutputFile = None,
    results: ResultsFolder = RESULTS,
) -> None:
    """Put the studies' best configurations side by side. Also writes .tex, .md or .csv."""
    from dglmodels.files import write_atomically
    from study.report.markup import FORMATS
    from study.report.side_by_side import SideBySide

    if output and output.suffix not in FORMATS:
        raise StudyError(f"{output.name}: a table is written as {', '.join(FORMATS)}")
    table = SideBySide(absolute(results), names, metric).table()
    _print_with_caption(table)
    if output:
        write_atomically(absolute(output), FORMATS[output.suffix](table))


def list_studies(
    shipped: Annotated[bool, Option("--shipped", help="List the shipped study files instead")] = False,
    results: ResultsFolder = RESULTS,
) -> None:
    """List the studies in the results folder."""
    if shipped:
        from study.spec.files import SHIPPED, shipped_studies
        from study.spec.yaml_file import Problems, parse

        files = {
            name: parse((SHIPPED / f"{name}.yaml").read_bytes(), name, Problems(name)) for name in shipped_studies()
        }
        print_table(["Study", "About"], [[name, file.get("description", "")] for name, file in files.items()])
        return
    from study.report.results import Results
    from study.report.wording import size
    from study.store.space import bytes_of_study
    from study.store.store import Store
    from study.store.study_folder import StudyFolder

    store, lines = Store(absolute(results)), []
    for folder in StudyFolder.all_in(store.results):
        if manifest := folder.latest():
            found = Results(manifest, store, folder.path)
            counts = [found.count("ok") + found.count("pruned"), found.count("failed"), found.count("pending")]
            numbers = [*map(str, [*counts, manifest.revision]), size(bytes_of_study(store, folder))]
            lines.append([folder.name, _state(found), *numbers, manifest.created[:10]])
        else:
            lines.append([folder.name, "damaged: run it again", *[""] * 6])
    if not lines:
        print(f"There are no studies in {results}. `study run demo` makes one.")
        return
    print_table(
        ["Study", "State", "Done", "Failed", "To run", "Revision", "Size", "Started"],
        lines,
        [False, False, *[True] * 6],
    )


def status(name: Name, results: ResultsFolder = RESULTS) -> None:
    """Show a study's progress and failures, also during a run."""
    from study.report.failures import failures
    from study.report.results import Results
    from study.report.search import leader_text
    from study.report.wording import size
    from study.store.space import bytes_of_study
    from study.store.study_folder import StudyFolder

    found = Results.load(absolute(results), name)
    counts = ", ".join(f"{found.count(state):,} {state}" for state in ("ok", "failed", "pruned", "pending"))
    print(f"{found.manifest.name}, revision {found.manifest.revision}: {_state(found)}\ncells: {counts}")
    folder = StudyFolder(found.store.results, found.manifest.name)
    print(f"size: {size(bytes_of_study(found.store, folder))}")
    if search := found.manifest.search:
        for slot, leader in sorted(search.leaders.items()):
            trial = found.by_id[f"{slot}/trial/{leader.trial}"]
            settings = found.describe(trial, [*found.manifest.grid, "variant", *trial.suggested])
            print(f"best so far: {leader_text(search.objectives, leader)} {settings}".rstrip())
    for group in failures(found):
        print(f"{group.subject} failed in {group.error}\n    first: {group.cells[0]}")
    if _state(found) not in ("running", "finished", "failed"):
        print(f"To resume: {folder.state().get('command', found.manifest.command)}")


def _state(results: Results) -> str:
    from study.store.study_folder import StudyFolder

    folder = StudyFolder(results.store.results, results.manifest.name)
    if folder.is_locked():
        return "running"
    noted = folder.state()
    state = noted.get("state")
    if state == "stopped":
        return f"stopped: {noted.get('reason')}"
    if state == "running":
        is_full = shutil.disk_usage(folder.path).free < 2**20  # some file systems then cannot even note that
        return "stopped: the disk is full" if is_full else "stopped: its driver died"
    if state == "interrupted":
        return "interrupted"
    if results.count("pending"):
        return "incomplete"
    if results.manifest.is_slice:
        return "incomplete: other slices have not run"
    return "failed" if results.count("failed") else "finished"
