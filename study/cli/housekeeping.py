"""The commands about the installation and the results folder."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from study.cli.shared import RESULTS, Address, ResultsFolder, absolute, print_table
from study.errors import StudyError


def params(
    method: Annotated[str, Argument(help="A method's name, or FILE.py:NAME", show_default=False)],
    results: ResultsFolder = RESULTS,
) -> None:
    """List a method's parameters."""
    from study.methods.lookup import find_method
    from study.spec.reference import PARAM_HEADER, param_rows

    try:
        named = find_method(method, Path.cwd())
    except StudyError as error:
        raise StudyError(f"{method}: {error}") from error
    print(f"{named.name}: {named.method.help}\nStages: {', '.join(stage.name for stage in named.method.stages)}\n")
    print_table(PARAM_HEADER, param_rows(named.params.values()))
    if named.method.defaults:
        print("\nSome defaults depend on the data set or the model; `study plan` shows those in use.")


def datasets(results: ResultsFolder = RESULTS) -> None:
    """List the named data sets."""
    from study.data.inventory import catalog_rows

    rows = catalog_rows()
    print_table([name.capitalize() for name in rows[0]], [list(row.values()) for row in rows])


def schema(results: ResultsFolder = RESULTS) -> None:
    """Print the study file's JSON Schema, for editors."""
    from study.spec.json_schema import study_schema

    print(json.dumps(study_schema(), indent=1))


def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Other results folders", show_default=False)],
    results: ResultsFolder = RESULTS,
) -> None:
    """Add the results of other folders to this one, and rebuild their reports."""
    from study.report.publish import publish
    from study.report.results import Results
    from study.store import maintenance
    from study.store.study_folder import StudyFolder
    from study.tracking.tracker import Tracker

    root = absolute(results)
    copied, names = maintenance.merge(root, [absolute(folder) for folder in folders], print)
    print(f"Added {copied:,} stage results.")
    for name in names:
        with StudyFolder(root, name).locked():
            found = Results.load(root, name)
            publish(found)
            Tracker(found.store, found.store.create(), print).sync(found)
        print(f"{name}: revision {found.manifest.revision} has {len(found.cells):,} cells")
        if found.manifest.is_slice:
            print(f"warning: some slices of {name} are still missing")


def doctor(address: Address = None, results: ResultsFolder = RESULTS) -> None:
    """Check the versions and devices of this machine, or of every node of a cluster."""
    from study.doctor.nodes import examine
    from study.options import Options

    reports = examine(Options(results=absolute(results), address=address))
    for report in reports:
        print(f"{report.host}: {'; '.join(report.devices) or 'no working device'}")
        print("  " + ", ".join(f"{name} {version}" for name, version in report.versions.items()))
        print("\n".join(f"  problem: {problem}" for problem in report.problems) or "  ok")
    if any(report.problems for report in reports):
        raise Exit(1)


def clean(
    embeddings: Annotated[bool, Option("--embeddings", help="Also the cached text embeddings")] = False,
    downloads: Annotated[bool, Option("--downloads", help="Also the downloaded data sets")] = False,
    unused: Annotated[bool, Option("--unused", help="Also the stage results that no study refers to")] = False,
    old_revisions: Annotated[
        bool, Option("--old-revisions", help="As --unused, and first give up all but each study's latest revision")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how much would be freed")] = False,
    results: ResultsFolder = RESULTS,
) -> None:
    """Free the cache of prepared graphs, and what crashes left behind. No study loses a result."""
    from study.data.inventory import cached_files
    from study.report.index import write_index
    from study.report.wording import size
    from study.scratch import abandoned_folders
    from study.store.space import leftovers, remove, unused_files

    root, freed = absolute(results), 0
    if unused or old_revisions:
        with unused_files(root, old_revisions) as paths:
            freed += remove(paths, dry_run)
        if freed and not dry_run:
            write_index(root)
    freed += remove([*cached_files(embeddings, downloads), *leftovers(root), *abandoned_folders()], dry_run)
    print(f"{'Would free' if dry_run else 'Freed'} {size(freed)}.")
