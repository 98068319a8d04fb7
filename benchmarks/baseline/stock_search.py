"""A search over a GCN's settings on the stock stack: Ray Tune, OptunaSearch and ASHA around plain DGL.

It is set up as an experienced user would: actors are reused, a trial has one seed, it reports every ten epochs, and
ASHA has the first rung and the reduction of this project's search.

    python stock_search.py GRAPH.npz --out DIR [--trials 64] [--seed 0]

DIR/winner.json has the best trial's settings.
"""

import argparse
import functools
import json
import os
import secrets
from pathlib import Path

# Loopback only, and no reports home. Ray reads these as it is imported.
os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_AUTH_TOKEN=secrets.token_hex(16),
)

import plain
import ray
import ray._private.node
import torch
import torch.nn.functional as F
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch
from torch import nn

EPOCHS, EPOCHS_BETWEEN_REPORTS = 200, 10
SPACE = {
    "backbone.width": tune.choice([64, 128, 256]),
    "backbone.dropout": tune.uniform(0, 0.8),
    "backbone.lr": tune.loguniform(1e-3, 5e-2),
    "backbone.weight_decay": tune.loguniform(1e-5, 5e-2),
}


def trial(config: dict, graph_path: str) -> None:
    import dglmodels  # noqa: F401 (it prepares `import dgl`)

    # isort: split
    import dgl

    if not hasattr(plain, "loaded"):  # kept on the module, so that it outlives a reused actor's trial
        plain.loaded = plain.load(graph_path)
    data, width, dropout = plain.loaded, config["backbone.width"], config["backbone.dropout"]
    graph = dgl.add_self_loop(dgl.from_scipy(data.adjacency))
    torch.manual_seed(0)
    first, second = dgl.nn.GraphConv(data.x.shape[1], width), dgl.nn.GraphConv(width, width)
    # Not `data.classes`: cloudpickle would take that name for the module `torch.classes`, and fail on it.
    head = nn.Linear(width, int(data.y.max()) + 1)
    model = nn.ModuleList([first, second, head])

    def logits(training: bool) -> torch.Tensor:
        h = first(graph, F.dropout(data.x, dropout, training)).relu()
        h = second(graph, F.dropout(h, dropout, training)).relu()
        return head(F.dropout(h, dropout, training))

    optimizer = torch.optim.Adam(
        model.parameters(), config["backbone.lr"], weight_decay=config["backbone.weight_decay"]
    )
    best = 0.0
    for epoch in range(1, EPOCHS + 1):
        optimizer.zero_grad()
        F.cross_entropy(logits(True)[data.train], data.y[data.train]).backward()
        optimizer.step()
        with torch.no_grad():
            best = max(best, plain.accuracy(logits(False)[data.val], data.y[data.val]))
        if epoch % EPOCHS_BETWEEN_REPORTS == 0:
            tune.report({"epoch": epoch, "val_accuracy": best})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graph", type=os.path.abspath)
    parser.add_argument("--out", type=lambda p: Path(p).resolve(), required=True)
    parser.add_argument("--trials", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    # The API server's process asks cloud metadata addresses where it runs, whatever the settings say.
    ray._private.node.Node.start_api_server = lambda *args, **kwargs: None
    ray.init(address="local", include_dashboard=False)
    results = tune.Tuner(
        functools.partial(trial, graph_path=args.graph),
        param_space=SPACE,
        tune_config=tune.TuneConfig(
            metric="val_accuracy",
            mode="max",
            num_samples=args.trials,
            reuse_actors=True,
            search_alg=OptunaSearch(seed=args.seed),
            scheduler=ASHAScheduler(time_attr="epoch", max_t=EPOCHS, grace_period=EPOCHS // 4, reduction_factor=4),
            max_concurrent_trials=int(ray.cluster_resources()["CPU"]),
        ),
        run_config=tune.RunConfig(name="stock", storage_path=str(args.out), verbose=0),
    ).fit()
    if results.errors:
        raise results.errors[0]
    (args.out / "winner.json").write_text(json.dumps(results.get_best_result().config))


if __name__ == "__main__":
    main()
