"""The files of a graph that is given as tables."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dglmodels.errors import DataError

FILE_KEYS = ("nodes", "edges", "features_file")

_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_LIST_ENDINGS = (".txt", ".txt.gz", ".edgelist")
_MOST_SHOWN = 8


def find_files(folder: Path, options: Mapping[str, Any]) -> tuple[Path, Path, Path | None]:
    """The nodes, the edges and any file of features. All that is missing is said at once."""
    files, problems = {}, []
    for key in FILE_KEYS:
        found = [folder / options[key]] if key in options else files_named(folder, key)
        if len(found) > 1:
            problems.append(f"holds both {found[0].name} and {found[1].name}; name one under `{key}`")
        elif found and found[0].is_file():
            files[key] = found[0]
        elif found:
            problems.append(f"there is no {options[key]}")
        elif key != "features_file":
            problems.append(f"there is no {key}.csv (or {', '.join(_ENDINGS[1:])})")
    if problems:
        raise DataError(f"{folder}: {', and '.join(problems)}.{_how_to_name_them(folder)}")
    return files["nodes"], files["edges"], files.get("features_file")


def files_named(folder: Path, stem: str) -> list[Path]:
    """A plain list counts only where there is no table."""
    for endings in (_ENDINGS, _LIST_ENDINGS):
        names = [stem + ending for ending in endings]
        if found := sorted(path for path in folder.iterdir() if path.name.lower() in names):
            return found
    return []


def _how_to_name_them(folder: Path) -> str:
    readable = sorted(
        path for path in folder.iterdir() if path.name.lower().endswith((*_ENDINGS, *_LIST_ENDINGS, ".json"))
    )
    if not readable:
        return ""
    listing = "".join(f"\n  {path.name}{_first_lines(path)}" for path in readable[:_MOST_SHOWN])
    return (
        f" It holds:{listing}\nUnder `dataset`, beside `path`, name the files with `nodes` and `edges`, and a JSON "
        "file of sparse features with `features_file`. Name the column to predict with `label`, and with `id` the "
        "column whose values the edges use"
    )


def _first_lines(path: Path) -> str:
    if path.suffix.lower() in (".gz", ".parquet") or not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [file.readline(100).strip(), file.readline(60).strip()]
    return f": {lines[0][:60]}…" if path.suffix.lower() == ".json" else f": {' / '.join(lines)}"
