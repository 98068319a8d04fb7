import os
from pathlib import Path

import pytest
from hypothesis import settings

import dglmodels  # noqa: F401 (it prepares `import dgl`)

# Before anything imports Ray or MLflow: loopback only, and no reports home.
os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    MLFLOW_DISABLE_TELEMETRY="true",
    HF_HUB_OFFLINE="1",
)
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "RAY_ADDRESS", "STUDY_MIRROR"):
    os.environ.pop(name, None)
if os.environ.get("STUDY_DATA"):
    os.environ["STUDY_DATA"] = str(Path(os.environ["STUDY_DATA"]).absolute())

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["STUDY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("STUDY_DATA") or "missing")
    if not (folder / "planetoid").is_dir():
        pytest.skip("needs the real data sets in STUDY_DATA")
    return folder


def pytest_collection_modifyitems(items):
    """The file that takes longest goes first, so that the other process does not idle at the end."""
    items.sort(key=lambda item: item.path.name != "test_run.py")
