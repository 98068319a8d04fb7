"""A study's MLflow experiment."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from study.digest import digest
from study.store.manifest import Manifest
from study.tracking.view import runs_page

NOTE = "mlflow.note.content"
_KIND = {"mlflow.experimentKind": "custom_model_development"}


def experiment_name(manifest: Manifest) -> str:
    return manifest.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or manifest.name


def experiment_of(client: Any, name: str, artifacts: Path | None) -> str:
    """Its id. `artifacts` is the results folder's place for them, or None where a server has its own."""
    from mlflow.exceptions import MlflowException

    location = _location(name, artifacts) if artifacts else None
    experiment = client.get_experiment_by_name(name)
    if experiment and location and _is_elsewhere(experiment.artifact_location, location):
        experiment = _after_a_move(client, experiment, location)
    if experiment is None:
        try:
            return _create(client, name, location)
        except MlflowException:  # another process was faster, or the server is at fault
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    _restore(client, experiment)
    return str(experiment.experiment_id)


def is_in_place(client: Any, manifest: Manifest, artifacts: Path) -> bool:
    """Whether the study has an experiment, and the results folder has not moved since."""
    experiment = client.get_experiment_by_name(name := experiment_name(manifest))
    return experiment is not None and not _is_elsewhere(experiment.artifact_location, _location(name, artifacts))


def artifacts_folder(name: str, artifacts: Path) -> Path:
    return artifacts / digest(name)[:12]


def _create(client: Any, name: str, location: str | None) -> str:
    experiment = str(client.create_experiment(name, location, _KIND))
    client.set_experiment_tag(experiment, NOTE, f"[The runs with their scores]({runs_page(experiment)})")
    return experiment


def _location(name: str, artifacts: Path) -> str:
    return artifacts_folder(name, artifacts).as_uri()


def _after_a_move(client: Any, experiment: Any, location: str) -> Any:
    """MLflow fixes an experiment's artifacts to an absolute path, so each place of the folder has its own experiment.

    This sets the given one aside, with all its runs, and returns that for `location` if the folder was there before.
    """

    def name_for(place: str) -> str:
        return f"{experiment.name} (before a move, {digest(place)[:6]})"

    _restore(client, experiment)
    client.rename_experiment(experiment.experiment_id, name_for(experiment.artifact_location))
    earlier = client.get_experiment_by_name(name_for(location))
    if earlier is None:
        return None
    _restore(client, earlier)
    client.rename_experiment(earlier.experiment_id, experiment.name)
    return client.get_experiment(earlier.experiment_id)


def _restore(client: Any, experiment: Any) -> None:
    """A deleted experiment keeps its name, and can be neither renamed nor written to."""
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)


def _is_elsewhere(stored_uri: str, current_uri: str) -> bool:
    """Not where a link leads to the same folder, or where the user made the experiment with a location of their own."""
    stored, current = (Path(unquote(urlparse(uri).path)) for uri in (stored_uri, current_uri))
    return stored.name == current.name and stored.resolve() != current.resolve()
