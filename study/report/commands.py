"""Command lines for a reader to copy."""

from __future__ import annotations

import shlex
from pathlib import Path

from study.report.scoreboard import Scoreboard, ScoredRow
from study.spec.yaml_file import inline


def only_options(scoreboard: Scoreboard, row: ScoredRow) -> str:
    """Those that pick this configuration."""
    coordinates, manifest = row.coordinates, scoreboard.manifest
    names = [*manifest.grid, "variant"] if "variant" in coordinates or manifest.search else manifest.columns
    telling = [name for name in scoreboard.shown_columns if name in names and name not in row.suggested]
    return " ".join(f"--only {shlex.quote(f'{name}={inline(coordinates[name])}')}" for name in telling)


def winner_commands(scoreboard: Scoreboard, row: ScoredRow, file_name: str) -> str:
    """To run it again, and to export it, from the folder in which the search was started."""
    manifest = scoreboard.manifest
    words = shlex.split(manifest.command)
    given = {name: words[words.index(name) + 1] for name in ("--results", "--precision") if name in words[:-1]}
    root, revision = given.get("--results", "results"), []
    if scoreboard.folder.parent.name == "revisions":
        revision = ["--revision", str(manifest.revision)]
    file = Path(root, manifest.name, *(["revisions", revision[1]] if revision else []), file_name)
    run = ["study", "run", str(file), *(word for option in given.items() for word in option)]
    export = ["study", "export", manifest.name, *revision, *(["--results", root] if "--results" in given else [])]
    return f"{shlex.join(run)}\n{shlex.join(export)} {only_options(scoreboard, row)}".rstrip()
