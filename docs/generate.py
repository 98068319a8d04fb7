"""Writes reference.md from the code. With --check, fails if the file is stale."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import typer
from pydantic import BaseModel

from dglmodels.backbones.registry import BACKBONES
from dglmodels.methods.registry import METHODS, built_in_method
from study.cli.main import app
from study.data.inventory import catalog_rows
from study.methods.common_params import COMMON_PARAMS
from study.spec.files import shipped_studies
from study.spec.reference import PARAM_HEADER, param_rows
from study.spec.schema import Report, Search, Tables
from study.spec.study import load_study
from study.spec.yaml_file import inline

PATH = Path(__file__).with_name("reference.md")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([f"`{row[0]}`", *row[1:]] for row in rows)]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def keys(model: type[BaseModel]) -> str:
    rows = [
        [name, "needed" if field.is_required() else inline(field.default), field.description or ""]
        for name, field in model.model_fields.items()
    ]
    return table(["Key", "Default", "Meaning"], rows)


def commands() -> list[str]:
    parts = []
    for name, command in typer.main.get_command(app).commands.items():  # type: ignore[attr-defined]
        arguments = [param.name.upper() for param in command.params if param.param_type_name == "argument"]
        options = [p for p in command.params if p.param_type_name == "option" and p.name != "results"]
        parts += [f"### `{' '.join(['study', name, *arguments])}`\n", f"{command.help}\n"]
        rows = [[", ".join([*option.opts, *option.secondary_opts]), option.help or ""] for option in options]
        if rows:
            parts.append(table(["Option", "Meaning"], rows))
    return parts


def parameters() -> list[str]:
    parts = ["### Every method\n", table(PARAM_HEADER, param_rows(COMMON_PARAMS))]
    listed: list[list[str]] = []
    for name in METHODS:
        method = built_in_method(name)
        rows = param_rows(method.params)
        about = f"{method.help}."
        if shared := dict.fromkeys(f"`{row[0].partition('.')[0]}`" for row in rows if row in listed):
            about += f" It shares parameters above under {', '.join(shared)}."
        parts += [f"### `{name}`\n", f"{about}\n"]
        if own := [row for row in rows if row not in listed]:
            parts.append(table(PARAM_HEADER, own))
            listed += own
    return parts


def backbones() -> str:
    rows = []
    for name, spec in BACKBONES.items():
        own = ", ".join(f"`{param.name}`" for param in spec.params)
        defaults = ", ".join(f"{key} {inline(value)}" for key, value in spec.defaults.items())
        rows.append(
            [name, own, defaults, *("yes" if can else "" for can in (spec.takes_dense_adjacency, spec.can_sample))]
        )
    return table(["Backbone", "Own parameters", "Own defaults", "Evaluator", "Neighbour sampling"], rows)


def reference() -> str:
    columns = ["name", "about", "split", "source", "credit"]
    return "\n".join(
        [
            "# Reference\n",
            "`make reference` generates this page from the code.\n",
            "## Commands\n",
            "Every command takes `--results DIR` (default `./results`).\n",
            *commands(),
            "## Parameters\n",
            "Some defaults depend on the data set, the model or the mode. `study plan` shows those in use.\n",
            *parameters(),
            "## Backbones\n",
            backbones(),
            "## Keys under `search`\n",
            keys(Search),
            "## Keys under `report`\n",
            keys(Report),
            "## Keys under `dataset`\n",
            keys(Tables),
            "## Data sets\n",
            table([name.capitalize() for name in columns], [[row[name] for name in columns] for row in catalog_rows()]),
            "## Shipped studies\n",
            table(["Study", "About"], [[name, load_study(name).description] for name in shipped_studies()]),
        ]
    )


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PATH.write_text(reference(), encoding="utf-8")
    elif PATH.read_text(encoding="utf-8") != reference():
        sys.exit(f"{PATH} is stale; run `make reference`")
