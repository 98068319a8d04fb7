"""The commands that take trained models out and use them."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from study.cli.shared import RESULTS, Name, Only, OutputFile, ResultsFolder, Revision, absolute, assignments, nearby


def export(
    name: Name,
    output: OutputFile = None,
    only: Only = None,
    seed: Annotated[int | None, Option(help="Default: the first")] = None,
    revision: Revision = None,
    results: ResultsFolder = RESULTS,
) -> None:
    """Write the best configuration's model (.safetensors) or distilled graph (.npz, or .bin for DGL)."""
    from study.export.cell import export as export_cell
    from study.report.results import Results

    found = Results.load(absolute(results), name, revision)
    path, choice, seed = export_cell(found, assignments(only, "--only"), seed, output and absolute(output))
    print(f"Wrote {nearby(path)}: {found.name_of(choice.row)}, seed {seed}", *choice.explanation, sep="\n")


def predictions(
    name: Name,
    output: OutputFile = None,
    only: Only = None,
    embeddings: Annotated[bool, Option("--embeddings", help="Also the backbone's output for each node")] = False,
    revision: Revision = None,
    results: ResultsFolder = RESULTS,
) -> None:
    """Write the best configuration's answer for each node and seed (.csv or .parquet)."""
    from study.report.results import Results

    found = Results.load(absolute(results), name, revision)
    from study.export.predictions import Predictions
    from study.report.wording import counted

    chosen = Predictions(found, assignments(only, "--only"), embeddings, partial(print, file=sys.stderr))
    path = absolute(output) if output else found.folder / "exports" / "predictions.csv"
    chosen.write(path)
    subject = f"{found.name_of(chosen.choice.row)}, {counted(len(chosen.seeds), 'seed')}"
    print(f"Wrote {nearby(path)}: {subject}", *chosen.choice.explanation, sep="\n")


def predict(
    model: Annotated[Path, Argument(help="A file that `study export` wrote", show_default=False)],
    graph: Annotated[str, Argument(help="A data set's name or path; labels are not needed", show_default=False)],
    output: OutputFile = None,
    columns: Annotated[
        list[str] | None, Option("--column", metavar="KEY=NAME", help="A column's name, as under `dataset`")
    ] = None,
    attach_to: Annotated[
        str | None, Option(metavar="GRAPH", help="Label only new nodes, whose edges may lead into this graph")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="FILE", help="The file, or the module, of your own backbone")
    ] = None,
    edited: Annotated[
        bool, Option("--edited-backbone", help="Accept that file although it has changed since training")
    ] = False,
    results: ResultsFolder = RESULTS,
) -> None:
    """Label every node of a graph. Writes CSV, by default to standard output."""
    from dglmodels.files import write_atomically
    from study.export.predict import predictions_csv

    text = predictions_csv(model, graph, dict(assignments(columns, "--column")), backbone, edited, attach_to)
    if output:
        write_atomically(absolute(output), text)
    else:
        sys.stdout.write(text)
