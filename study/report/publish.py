"""Writing a study's folder: the CSV files, the tables, the figures and the page."""

from __future__ import annotations

import json
import threading
from importlib import import_module
from pathlib import Path

from dglmodels.files import write_atomically
from study.digest import digest
from study.report.frames import to_csv
from study.report.index import write_headline, write_index
from study.report.results import Results
from study.report.winners import write_winners

_FILE_LIST = ".report.json"


def import_in_the_background(is_search: bool) -> None:
    """What drawing needs takes seconds to import, which can pass while Ray shuts down."""
    names = ["study.report.figures.drawing", *(["optuna.importance"] if is_search else [])]
    threading.Thread(target=lambda: list(map(import_module, names))).start()


def publish(results: Results, force: bool = False) -> None:
    """Drawing is skipped where neither the results nor the report's code have changed."""
    folder = results.folder
    cells = to_csv(results.cells)
    write_atomically(folder / "cells.csv", cells)
    write_atomically(folder / "summary.csv", to_csv(results.summary))
    write_winners(results.manifest, folder)
    code = [
        path.read_text(encoding="utf-8")
        for path in sorted(Path(__file__).parent.rglob("*.*"))
        if path.suffix in (".py", ".html", ".css", ".js")
    ]
    version = digest(cells, results.manifest.model_dump_json(), code)
    before_version, before = published(folder)
    if not force and version == before_version and all((folder / name).is_file() for name in before):
        return
    from study.report.figures.drawing import draw_all
    from study.report.findings import findings
    from study.report.markup import FORMATS
    from study.report.page import overview, render
    from study.report.tables import study_tables

    tables, pictures = study_tables(results), draw_all(results)
    files: dict[str, str | bytes] = {
        f"tables/{table.stem}{suffix}": convert(table) for table in tables for suffix, convert in FORMATS.items()
    }
    files["report.html"] = render(results, tables, pictures, files)
    for picture in pictures:
        files |= {f"figures/{picture.name}.png": picture.png, f"figures/{picture.name}.pdf": picture.pdf}
    write_atomically(folder / _FILE_LIST, json.dumps(["", sorted({*files, *before})]))
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in set(before) - files.keys():  # an earlier revision's
        (folder / name).unlink(missing_ok=True)
    write_headline(folder, overview(results), results.manifest.description, findings(results)[0])
    write_index(results.store.results)
    write_atomically(folder / _FILE_LIST, json.dumps([version, sorted(files)]))


def published(folder: Path) -> tuple[str, list[str]]:
    """The version of the report that is on disk, and its files."""
    try:
        version, names = json.loads((folder / _FILE_LIST).read_bytes())
        return str(version), [name for name in names if ".." not in name and not Path(name).is_absolute()]
    except (OSError, ValueError, TypeError):
        return "", []
