"""`study run --debug`."""

from __future__ import annotations

import bdb
import pdb
import sys

from dglmodels.spec.output import uses_test_labels
from study.design.blueprint import Blueprint
from study.errors import RunError, StudyError
from study.in_process import run_cell
from study.options import Options
from study.usercode.place import own_traceback


def debug_first_cell(blueprint: Blueprint, options: Options) -> dict[str, float]:
    """All its stages run, stored or not. An exception opens pdb where it was raised."""
    cell = blueprint.maker.cell(blueprint.slots[0].configuration, blueprint.seeds[0])
    try:
        metrics = run_cell(cell, options.worker_options)
    except (RunError, StudyError):
        raise
    except bdb.BdbQuit:
        raise RunError("the debugger was quit") from None
    except Exception as error:
        print(own_traceback(error), file=sys.stderr)
        pdb.post_mortem(error.__traceback__)
        raise RunError(f"the cell failed: {error!r}") from None
    return {name: value for name, value in metrics.items() if not uses_test_labels(name)}
