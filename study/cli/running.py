"""The commands that take a study file."""

from __future__ import annotations

import sys
from typing import Annotated

from typer import Exit, Option

from study.cli.shared import (
    RESULTS,
    Address,
    Cpus,
    Device,
    File,
    Gpus,
    Only,
    Overrides,
    PrecisionName,
    ResultsFolder,
    Threads,
    absolute,
    assignments,
    print_table,
)


def run(
    file: File,
    overrides: Overrides = None,
    only: Only = None,
    results: ResultsFolder = RESULTS,
    device: Device = "auto",
    precision: PrecisionName = "fast",
    address: Address = None,
    cpus: Cpus = None,
    gpus: Gpus = None,
    threads: Threads = 1,
    pack: Annotated[
        int | None, Option(help="Most cells to train as one model; default: all that fit a GPU, 1 on a CPU")
    ] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Train cells again whose failure is stored")] = False,
    memory_check: Annotated[bool, Option(help="Refuse a study that would not fit in this machine's memory")] = True,
    debug: Annotated[
        bool, Option("--debug", help="Run the first cell in this process, for pdb; store nothing")
    ] = False,
) -> None:
    """Train what is missing, and write the tables, the report and the MLflow runs."""
    from study.options import Options
    from study.spec.study import load_study

    study = load_study(file, assignments(overrides, "--set"))
    options = Options(
        results=absolute(results),
        only=assignments(only, "--only"),
        device=device,
        precision=precision,
        address=address,
        cpus=cpus,
        gpus=gpus,
        threads=threads,
        pack=pack,
        retry_failed=retry_failed,
        memory_check=memory_check,
    )
    from study.engine.blueprints import blueprint_for

    blueprint = blueprint_for(study, options)
    if debug:
        from study.cli.debug import debug_first_cell

        print_table(
            ["Metric", "Value"], [[name, f"{v:.4g}"] for name, v in debug_first_cell(blueprint, options).items()]
        )
        return
    from study.cli.browsing import print_results
    from study.engine.run import Run, command_line
    from study.progress import Progress

    try:
        found = Run(blueprint, options, command_line(study, overrides or (), options), Progress(study.name)).execute()
    except KeyboardInterrupt as stop:
        print("\nStopped. What had finished is stored; run the same command to resume.", file=sys.stderr)
        raise Exit(getattr(stop, "exit_status", 130)) from None
    print_results(found)
    counts = found.run
    print("{cells} cells: {computed} computed, {reused} reused, {failed} failed, in {seconds:.0f} s".format(**counts))
    if counts["failed"]:
        raise Exit(1)


def plan(
    file: File,
    overrides: Overrides = None,
    only: Only = None,
    results: ResultsFolder = RESULTS,
    device: Device = "auto",
    precision: PrecisionName = "fast",
    cpus: Cpus = None,
    gpus: Gpus = None,
) -> None:
    """Check a study, and say what a run would train, in how much time and memory."""
    from study.options import Options
    from study.spec.study import load_study

    study = load_study(file, assignments(overrides, "--set"))
    from study.engine.plan import make_plan
    from study.progress import duration
    from study.report.wording import counted

    only_these = assignments(only, "--only")
    options = Options(
        results=absolute(results), only=only_these, device=device, precision=precision, cpus=cpus, gpus=gpus
    )
    found = make_plan(study, options)
    most = "about " if study.search else ""
    sizes = f"{most}{counted(found.configurations, 'configuration')}, {most}{counted(found.cells, 'cell')}"
    print(f"{found.name}: {sizes}, {found.stored:,} stored\n")
    stages = [[name, f"{s.tasks:,}", f"{s.missing:,}", duration(s.seconds)] for name, s in found.stages.items()]
    print_table(["Stage", "Distinct tasks", "To run", "Worker time"], stages, [False, True, True, True])
    workers = counted(found.workers, "GPU worker" if found.on_gpu else "CPU worker")
    if found.cpu_workers_beside:
        workers += f" and {counted(found.cpu_workers_beside, 'CPU worker')}"
    memory = f"{found.worker_bytes / 2**30:.1f} GB for each and {found.shared_bytes / 2**30:.1f} GB beside them"
    print(f"\nExpect about {duration(found.seconds)} on {workers}, with {memory}.")
    for source, names in found.defaults.items():
        print(f"default ({source}): {', '.join(names)}")
    for note in found.notes:
        print(f"note: {note}")


def fetch(
    file: File, overrides: Overrides = None, precision: PrecisionName = "fast", results: ResultsFolder = RESULTS
) -> None:
    """Download a study's data and language models, and embed its text, so that it can run offline."""
    from dglmodels.data.folders import cache_folder
    from study.design.blueprint import Blueprint
    from study.options import Options
    from study.spec.study import load_study

    options = Options(results=absolute(results), precision=precision)
    blueprint = Blueprint(load_study(file, assignments(overrides, "--set")), options.precision)
    for dataset, embedding in blueprint.missing_embeddings():
        dataset.arrays(embedding.key)
    for source in {each.references[name].value for each in blueprint.reachable() for name in each.language_models}:
        from dglmodels.language.models import download

        download(source)
    print(f"Ready: {', '.join(blueprint.resolver.datasets)}. Offline nodes need STUDY_CACHE={cache_folder()}")
