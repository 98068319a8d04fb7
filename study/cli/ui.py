"""`study ui`."""

from __future__ import annotations

import getpass
import os
import socket
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from study.cli.shared import RESULTS, ResultsFolder, absolute, check_writable
from study.errors import RunError, StudyError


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
    from study.tracking.experiment import is_in_place
    from study.tracking.server import Server
    from study.tracking.view import runs_page

    root = absolute(results)
    folders = [StudyFolder.existing(root, name)] if name else StudyFolder.all_in(root)
    if not folders:
        raise StudyError(f"there are no studies in {results}")
    chosen = max(folders, key=lambda folder: (folder.path / "revisions").stat().st_mtime).name
    check_writable(root / "store", "MLflow cannot be opened", root / chosen / "report.html")
    server = Server(root, print)
    if server.remote:
        page = f"{server.shown_uri.rstrip('/')}/{runs_page(_catch_up(root, chosen))}"
        print(page if server.uri.startswith("http") else f"The runs are in {server.shown_uri}")
        return
    port, log = server_ui.free_port(port), root / "store" / "mlflow-ui.log"
    client = server.client()  # the server needs a database of its own version
    with interruptible(), server_ui.serving(server, port, log) as process:
        page = f"http://127.0.0.1:{port}/{runs_page(_catch_up(root, chosen), server_ui.remembers_views())}"
        for folder in StudyFolder.all_in(root):
            if (manifest := folder.latest()) and not is_in_place(client, manifest, server.artifacts):
                _catch_up(root, folder.name)
        server_ui.wait_until_up(process, port, log)
        print(f"{chosen}: {page}")
        print(f"From another machine: ssh -N -L {port}:127.0.0.1:{port} {getpass.getuser()}@{socket.gethostname()}")
        print("Ctrl-C stops it.", flush=True)
        if browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
            webbrowser.open(page)
        process.wait()


def _catch_up(root: Path, name: str) -> str:
    """The study's experiment, brought in line first unless a run is doing that."""
    from study.report.results import Results
    from study.store.study_folder import StudyFolder
    from study.tracking.experiment import experiment_name, experiment_of
    from study.tracking.server import Server
    from study.tracking.tracker import Tracker

    found, folder, server = Results.load(root, name), StudyFolder(root, name), Server(root, print)
    if folder.is_locked():
        return experiment_of(server.client(), experiment_name(found.manifest), server.own_artifacts)
    with folder.locked():
        experiment = Tracker(found.store, found.store.create(), lambda note: print(note, file=sys.stderr)).sync(found)
    if experiment is None:
        raise RunError("MLflow cannot be opened")
    return experiment
