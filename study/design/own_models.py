"""What planning learns of the models from outside this project. Looking imports torch, so answers are cached."""

from __future__ import annotations

import json
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from dglmodels.backbones.custom.checks import model_problems
from dglmodels.data.folders import cache_folder
from dglmodels.errors import did_you_mean
from dglmodels.files import write_atomically
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo
from dglmodels.spec.model_names import is_library_layer
from dglmodels.spec.own_models import Call, ModelFacts
from study import fingerprint
from study.digest import digest
from study.errors import StudyError
from study.usercode.loading import running
from study.usercode.models import OwnModel, find_model

_FACTS: TypeAdapter[ModelFacts | None] = TypeAdapter(ModelFacts | None)
_TRIAL_SECONDS = 120


class OwnModels:
    """Reads each model once, so that a study sees one version of it."""

    def __init__(self, folder: Path, may_use_gpu: Callable[[], bool] = lambda: False) -> None:
        self.find = cache(lambda name: find_model(name, folder))
        self.facts = cache(self._facts)
        self._may_use_gpu = cache(may_use_gpu)
        self._answers: dict[str, Any] = {}

    def problems(self, section: str, params: Config, info: DataInfo) -> Iterator[str]:
        """`params` are the section that names the model."""
        name = params["model"]
        facts, has_head = self.facts(name), section == "backbone" and params.get("head", True)
        outputs = params["width"] if has_head else max(info.classes, 1)
        problems = list(model_problems(section, params, facts, outputs)) if facts else []
        yield from problems
        if is_library_layer(name) and not problems:
            try:
                question = ["layer", name, _without(params, float), outputs]
                self._cached(self.find(name), question, lambda: _try_layer(params, outputs))
            except _UnfitError as error:
                yield f"{name} cannot be stacked as `{section}` sets it: {error}"

    def can_be_packed(self, name: str) -> bool:
        facts = self.facts(name)
        return facts is not None and facts.is_kit

    def gpu_obstacle(self, params: Config, info: DataInfo) -> str | None:
        """A function of DGL that the model calls, and that has no kernel for a GPU."""
        model, facts = self.find(params["model"]), self.facts(params["model"])
        if (facts and (facts.is_kit or facts.forward.call in (Call.PYG, Call.PYG_DATA))) or not self._may_use_gpu():
            return None
        question = ["gpu", _without(params, int, float)]
        found: str | None = self._cached(model, question, lambda: _try_as_on_a_gpu(model, params, info))
        return found

    def _facts(self, name: str) -> ModelFacts | None:
        model = self.find(name)
        return _FACTS.validate_python(self._cached(model, "facts", lambda: _FACTS.dump_python(_inspect(model))))

    def _cached(self, model: OwnModel, question: object, ask: Callable[[], Any]) -> Any:
        key = digest(model.identity, question, _environment())
        if key not in self._answers:
            path = cache_folder() / "models" / key
            try:
                self._answers[key] = json.loads(path.read_bytes())
            except (OSError, ValueError):
                with suppress(_UnknownError):
                    self._answers[key] = ask()
                    write_atomically(path, json.dumps(self._answers[key]))
        return self._answers.setdefault(key, None)


class _UnknownError(Exception):
    """The model does not run here. It may on a worker, which otherwise reports why."""


class _UnfitError(Exception):
    """It is never cached, since its cause may be a number or a missing package."""


def _without(params: Config, *types: type) -> Config:
    """Numbers seldom choose which functions run, and a search has new ones in every trial."""
    return {key: value for key, value in params.items() if type(value) not in types}


def _try_layer(params: Config, outputs: int) -> None:
    from dglmodels.backbones.custom.trials import fault_of_layer

    if fault := fault_of_layer(params, outputs):
        raise _UnfitError(fault)


def _inspect(model: OwnModel) -> ModelFacts | None:
    from dglmodels.backbones.custom.inspection import facts_of

    try:
        with running(model.codes):
            return facts_of(model.load())
    except (Exception, SystemExit) as error:
        if model.code:
            raise _UnknownError from error
        raise StudyError(f"{model.name}: {error}.{_similar_name(model.name)}") from error


def _similar_name(name: str) -> str:
    module, _, attribute = name.replace(":", ".").rpartition(".")
    with suppress(ImportError):
        return did_you_mean(attribute, dir(import_module(module)))
    return ""


def _try_as_on_a_gpu(model: OwnModel, params: Config, info: DataInfo) -> str | None:
    """In a process of its own, since this runs the model."""
    command, question = [sys.executable, "-m", "study.worker.model_trial"], (model, dict(params), info.features)
    try:
        done = subprocess.run(
            command, input=pickle.dumps(question), capture_output=True, timeout=_TRIAL_SECONDS, check=True
        )
        return done.stdout.decode().splitlines()[-1] or None
    except (subprocess.SubprocessError, IndexError) as error:
        raise _UnknownError from error


@cache
def _environment() -> list[str]:
    found = [fingerprint.of_modules("dglmodels.backbones.custom.inspection", "dglmodels.backbones.custom.trials")]
    for library in ("dgl", "torch_geometric"):
        with suppress(PackageNotFoundError):
            found.append(version(library))
    return found
