"""The study file's JSON Schema, for editors."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dglmodels.methods.registry import METHODS
from study.methods.lookup import find_method
from study.spec.schema import Bounds, StudyFile, Tables


def study_schema() -> dict[str, Any]:
    """Built-in parameters are described; other keys are allowed, since a user's method brings its own."""
    schema = StudyFile.model_json_schema()
    methods = [find_method(name, Path.cwd()) for name in METHODS]
    values = {name: param.json_schema() for m in methods for name, param in m.params.items() if "*" not in name}
    axes = {
        name: {"description": value["description"], "type": "array", "minItems": 1, "items": value}
        for name, value in values.items()
    }
    dimensions = {
        name: {"description": axis["description"], "anyOf": [axis, {"$ref": "#/$defs/Bounds"}, {"type": "null"}]}
        for name, axis in axes.items()
    }
    one_dataset = [{"type": "string"}, {"$ref": "#/$defs/Tables"}]
    names = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
    definitions, keys = schema["$defs"], schema["properties"]
    definitions |= {"Bounds": Bounds.model_json_schema(), "Tables": Tables.model_json_schema()}
    definitions["Settings"] = {"type": ["object", "null"], "properties": values}
    definitions["Axes"] = {"type": "object", "properties": axes}
    definitions["Search"]["properties"]["space"] = {"anyOf": [{"type": "object", "properties": dimensions}, names]}
    definitions["Report"]["properties"] |= dict.fromkeys(("rows", "columns", "metrics"), names)
    definitions["Tables"]["properties"] |= dict.fromkeys(("text", "features", "categories"), names)
    keys["method"] = {"anyOf": [{"enum": list(METHODS)}, {"type": "string", "pattern": r"\.py:\w+$"}]}
    keys["dataset"]["anyOf"] = [*one_dataset, {"type": "array", "items": {"anyOf": one_dataset}}]
    keys["params"] |= {"$ref": "#/$defs/Settings"}
    keys["ablation"]["additionalProperties"] = {"$ref": "#/$defs/Settings"}
    for key in ("grid", "sensitivity"):
        keys[key] |= {"$ref": "#/$defs/Axes"}
    curves = {name.partition(".")[2]: value for name, value in values.items() if name.startswith("robustness.")}
    keys["robustness"] = {"type": "object", "properties": curves, "additionalProperties": False}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
