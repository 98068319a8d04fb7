"""MLflow's server as `study ui` starts it. Its first page tells the browser how to show each study's runs.

MLflow keeps a table's columns only in the browser, and forgets those of a shared link on a reload.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from study.tracking.view import VIEW_TAG

DATABASE_VARIABLE = "STUDY_MLFLOW_URI"
_SCRIPT = Path(__file__).with_name("views.js")


def create_app() -> Any:
    import flask
    import mlflow
    from mlflow.server import app

    def first_page() -> flask.Response | None:
        if flask.request.path != "/":
            return None
        experiments = mlflow.MlflowClient(os.environ[DATABASE_VARIABLE]).search_experiments(max_results=50_000)
        views = {each.experiment_id: each.tags[VIEW_TAG] for each in experiments if VIEW_TAG in each.tags}
        as_text = json.dumps(views).replace("<", "\\u003c")
        script = f"<script>{_SCRIPT.read_text(encoding='utf-8')}rememberViews({as_text});</script>"
        page = Path(str(app.static_folder), "index.html").read_text(encoding="utf-8")
        return flask.Response(page.replace("<head>", f"<head>{script}", 1), headers={"Cache-Control": "no-store"})

    app.before_request(first_page)
    from mlflow.server import fastapi_app

    return fastapi_app.app
