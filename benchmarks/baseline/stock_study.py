"""A fixed sweep on the stock stack: Ray Tune, OptunaSearch and the MLflow callback around plain.py.

It is set up as an experienced user would: actors are reused, the backbone, spectrum and initial
features are computed once a seed, trials share a GPU, and each trial reports once.

    python stock_study.py proxy-purifier GRAPH.npz --out DIR [--gpu-share 0.125]
    python stock_study.py gdem GRAPH.npz --out DIR [--gpu-share 0.125]

The last line printed is JSON with the wall time, start-up included. DIR/trials.csv has the scores.
"""

import time

STARTED = time.perf_counter()

import argparse
import functools
import itertools
import json
import os
import pickle
from collections.abc import Callable
from pathlib import Path

# Loopback only, and no reports home. Both libraries read these as they are imported.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0", MLFLOW_DISABLE_TELEMETRY="true")

import plain
import ray
import ray._private.node
import torch
from filelock import FileLock
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.search.optuna import OptunaSearch

GRIDS = {
    "proxy-purifier": {"kl_weight": [1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0], "depth": [1, 2, 3, 4]},
    "gdem": {"eigenvectors": [10, 20, 30, 40, 50, 60], "alpha": [1e-3, 1e-2, 5e-2, 1.0]},
}


def once(path: Path, compute: Callable):
    with FileLock(f"{path}.lock"):
        if not path.exists():
            path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


def trial(config: dict, method: str, graph_path: str, out: Path) -> dict:
    settings = dict(config)
    seed = settings.pop("seed")
    graph = load(graph_path)
    if method == "proxy-purifier":
        z, _ = once(out / f"backbone-{seed}", lambda: plain.pretrain(graph, seed))
        return plain.compress(graph, z, seed, align_lr=1e-3, head_lr=1e-2, **settings)
    labels = plain.synthetic_labels(graph, 60)
    eigen = once(out / "spectrum", lambda: plain.spectrum(graph))
    start = once(out / f"features-{seed}", lambda: plain.initial_features(graph, labels, seed))
    adjacency, features = plain.distill(graph, eigen, start, labels, seed, **settings)
    return plain.evaluate(graph, adjacency, features, labels, seed)


def load(path: str) -> plain.Graph:
    if not hasattr(plain, "loaded"):  # kept on the module, so that it outlives a reused actor's trial
        plain.loaded = plain.load(path, "cuda" if torch.cuda.is_available() else "cpu")
    return plain.loaded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("method", choices=GRIDS)
    parser.add_argument("graph", type=os.path.abspath)
    parser.add_argument("--out", type=lambda p: Path(p).resolve(), required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--values", type=int, default=6, help="use only the first N values of each axis")
    parser.add_argument("--gpu-share", type=float, default=0.0)
    args = parser.parse_args()
    args.out.mkdir(parents=True)

    grid = {k: v[: args.values] for k, v in GRIDS[args.method].items()}
    grid["seed"] = list(range(args.seeds))
    points = [dict(zip(grid, values)) for values in itertools.product(*grid.values())]
    # The API server's process asks cloud metadata addresses where it runs, whatever the settings say.
    ray._private.node.Node.start_api_server = lambda *args, **kwargs: None
    ray.init(address="local", include_dashboard=False)
    cluster = ray.cluster_resources()
    slots = int(min(cluster["CPU"], cluster["GPU"] / args.gpu_share) if args.gpu_share else cluster["CPU"])
    trainable = functools.partial(trial, method=args.method, graph_path=args.graph, out=args.out)
    results = tune.Tuner(
        tune.with_resources(trainable, {"cpu": 1, "gpu": args.gpu_share}),
        param_space={k: tune.choice(v) for k, v in grid.items()},
        tune_config=tune.TuneConfig(
            metric="val_macro_f1",
            mode="max",
            num_samples=len(points),
            reuse_actors=True,
            search_alg=OptunaSearch(points_to_evaluate=points),
            max_concurrent_trials=slots,
        ),
        run_config=tune.RunConfig(
            name="stock",
            storage_path=str(args.out),
            verbose=0,
            callbacks=[MLflowLoggerCallback(f"sqlite:///{args.out}/mlflow.db", experiment_name="stock")],
        ),
    ).fit()
    table = results.get_dataframe()
    table.to_csv(args.out / "trials.csv")
    print(
        json.dumps(
            {
                "trials": len(table),
                "errors": results.num_errors,
                "workers": int(table["pid"].nunique()),
                "distinct": len(table.drop_duplicates([f"config/{k}" for k in grid])),
                "seconds": round(time.perf_counter() - STARTED, 1),
                "mean_test_accuracy": round(float(table["test_accuracy"].mean()), 4),
            }
        )
    )


if __name__ == "__main__":
    main()
