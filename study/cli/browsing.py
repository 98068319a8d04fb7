"""The commands that show results."""

from __future__ import annotations

import getpass
import os
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from study.cli.shared import RESULTS, Name, ResultsFolder, Revision, absolute, nearby, print_table
from study.errors import RunError, StudyError

if TYPE_CHECKING:
    from study.report.results import Results

_ROWS = 60


def print_results(results: Results) -> None:
    from study.report.findings import findings, warnings
    from study.report.tables import BOLD_NOTE, SETTINGS, study_tables

    tables = study_tables(results)
    for table in tables[:1] + [table for table in tables[1:] if table.name == SETTINGS]:
        print()
        print_table(table.header, table.body[:_ROWS], table.numeric, table.bold)
        caption = table.caption if sys.stdout.isatty() else table.caption.replace(BOLD_NOTE, "")
        if len(table.body) > _ROWS:
            caption += f" {len(table.body) - _ROWS:,} more rows are in summary.csv."
        print(f"\n{caption}")
    print("", *findings(results), *(f"warning: {warning}" for warning in warnings(results)), sep="\n")
    print(f"\nReport: {nearby(results.folder / 'report.html')}")


def report(name: Name, revision: Revision = None, results: ResultsFolder = RESULTS) -> None:
    """Build the tables, figures and page again from what is stored, also during a run."""
    from study.report.publish import publish
    from study.report.results import Results

    found = Results.load(absolute(results), name, revision)
    publish(found, force=True)
    print_results(found)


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
    from study.store.store import Store
    from study.store.study_folder import StudyFolder

    store, lines = Store(absolute(results)), []
    for folder in StudyFolder.all_in(store.results):
        if manifest := folder.latest():
            found = Results(manifest, store, folder.path)
            counts = [found.count("ok") + found.count("pruned"), found.count("failed"), found.count("pending")]
            lines.append([folder.name, _state(found), *map(str, [*counts, manifest.revision]), manifest.created[:10]])
        else:
            lines.append([folder.name, "damaged: run it again", *[""] * 5])
    if not lines:
        print(f"There are no studies in {results}. `study run demo` makes one.")
        return
    print_table(
        ["Study", "State", "Done", "Failed", "To run", "Revision", "Started"], lines, [False, False, *[True] * 5]
    )


def status(name: Name, results: ResultsFolder = RESULTS) -> None:
    """Show a study's progress and failures, also during a run."""
    from study.report.findings import failures
    from study.report.results import Results
    from study.report.search import leader_text
    from study.report.wording import counted
    from study.store.study_folder import StudyFolder

    found = Results.load(absolute(results), name)
    counts = ", ".join(f"{found.count(state):,} {state}" for state in ("ok", "failed", "pruned", "pending"))
    print(f"{found.manifest.name}, revision {found.manifest.revision}: {_state(found)}\ncells: {counts}")
    if search := found.manifest.search:
        for slot, leader in sorted(search.leaders.items()):
            trial = found.by_id[f"{slot}/trial/{leader.trial}"]
            settings = found.describe(trial, [*found.manifest.grid, "variant", *trial.suggested])
            print(f"best so far: {leader_text(search.objectives, leader)} {settings}".rstrip())
    for error, _, cells in failures(found)[:20]:
        print(f"{counted(len(cells), 'cell')} failed in {error}\n    first: {cells[0]}")
    if _state(found) not in ("running", "finished", "failed"):
        state = StudyFolder(found.store.results, found.manifest.name).state()
        print(f"To resume: {state.get('command', found.manifest.command)}")


def _state(results: Results) -> str:
    from study.store.study_folder import StudyFolder

    folder = StudyFolder(results.store.results, results.manifest.name)
    if folder.is_locked():
        return "running"
    state = folder.state().get("state")
    if state == "running":
        return "stopped: its driver died"
    if state == "interrupted":
        return "interrupted"
    if results.count("pending"):
        return "incomplete"
    if results.manifest.is_slice:
        return "incomplete: other slices have not run"
    return "failed" if results.count("failed") else "finished"


def ui(
    name: Annotated[str | None, Argument(help="Default: the study that ran last", show_default=False)] = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 5000, or a free one")] = None,
    browser: Annotated[bool, Option(help="Open a browser, where there is a screen")] = True,
    results: ResultsFolder = RESULTS,
) -> None:
    """Open MLflow on a study's runs."""
    import webbrowser

    from study.engine.signals import interruptible
    from study.store.study_folder import StudyFolder
    from study.tracking import ui as server_ui
    from study.tracking.experiment import has_moved
    from study.tracking.server import Server

    root = absolute(results)
    folders = [StudyFolder.existing(root, name)] if name else StudyFolder.all_in(root)
    if not folders:
        raise StudyError(f"there are no studies in {results}")
    chosen = max(folders, key=lambda folder: (folder.path / "revisions").stat().st_mtime).name
    server = Server(root)
    if server.remote:
        experiment = _catch_up(root, chosen)
        print(
            server_ui.runs_page(server.shown_uri, experiment)
            if server.uri.startswith("http")
            else f"The runs are in {server.shown_uri}"
        )
        return
    port = server_ui.free_port(port)
    if not server.database.exists():
        server.client()
    log = root / "store" / "mlflow-ui.log"
    with interruptible(), server_ui.serving(server, port, log) as process:
        page = server_ui.runs_page(f"http://127.0.0.1:{port}", _catch_up(root, chosen))
        server_ui.wait_until_up(process, port, log)
        print(f"{chosen}: {page}")
        print(f"From another machine: ssh -N -L {port}:127.0.0.1:{port} {getpass.getuser()}@{socket.gethostname()}")
        print("Ctrl-C stops it.", flush=True)
        if browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
            webbrowser.open(page)
        for folder in StudyFolder.all_in(root):
            if folder.latest() and has_moved(server.client(), folder.name, server.artifacts):
                _catch_up(root, folder.name)
        process.wait()


def _catch_up(root: Path, name: str) -> str:
    """The study's experiment, brought in line first unless a run is doing that."""
    from study.report.results import Results
    from study.store.study_folder import StudyFolder
    from study.tracking.experiment import experiment_of
    from study.tracking.server import Server
    from study.tracking.tracker import Tracker

    found, folder, server = Results.load(root, name), StudyFolder(root, name), Server(root)
    if folder.is_locked():
        return experiment_of(server.client(), name, None if server.remote else server.artifacts)
    with folder.locked():
        experiment = Tracker(found.store, found.store.create(), print).sync(found)
    if experiment is None:
        raise RunError("MLflow cannot be opened")
    return experiment
