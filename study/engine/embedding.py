"""Embedding a data set's texts on the workers, a shard for each task."""

from __future__ import annotations

from collections.abc import Callable

from filelock import FileLock
from safetensors.numpy import load

from dglmodels.spec.method import Cost
from study.data.dataset import Dataset
from study.data.embeddings import Embedding
from study.design.tasks import Cell
from study.digest import digest
from study.parcel import DataSpec, PlannedTask
from study.schedule.estimate import Estimator
from study.schedule.scheduler import Scheduler
from study.store.store import Store

_SHARD_COST = Cost(flops=2e13, memory=1 << 30)


def embed_on_workers(
    dataset: Dataset, embedding: Embedding, work: Callable[[Scheduler], object], say: Callable[[str], None]
) -> None:
    """Leaves finished shards for the embedding to join. It makes any others itself, and a single one is left to it."""
    from dglmodels.text_embedding import save_shard, shard_count, shard_folder

    count = shard_count(dataset.info.nodes)
    if count == 1:
        return
    tasks = [_task(dataset, embedding, number, count) for number in range(count)]
    embedding.path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(embedding.path.with_suffix(".lock")):
        if embedding.path.exists():
            return
        store = Store(shard_folder(embedding.path))  # it goes when the shards do
        store.create()
        scheduler = Scheduler(store, Estimator("fast"), retry_failed=True)
        errors: list[str | None] = []
        scheduler.on_failure = lambda record: errors.append(record.error)
        scheduler.start_cells([Cell(0, (task,), dataset) for task in tasks])
        if scheduler.unsettled:
            say(f"embedding the text of {dataset.label} on the workers, in {count} shards")
            work(scheduler)
        if errors:
            say(f"note: the workers could not embed {len(errors)} of the shards, so this process does: {errors[0]}")
        for number, task in enumerate(tasks):
            if content := store.tensors(task.key):
                save_shard(embedding.path, number, load(content)["embeddings"])


def _task(dataset: Dataset, embedding: Embedding, number: int, count: int) -> PlannedTask:
    return PlannedTask(
        key=digest(embedding.key, number),
        stage="embed_text",
        function="dglmodels.language.embedding:embed_shard",
        params={"encoder": vars(embedding.encoder_config())},
        seed=0,
        inputs={},
        data=DataSpec(("texts",), {"texts": dataset.digests["texts"]}, None, None, False, False, None, None),
        function_code=None,
        own_models={},
        pack_key=embedding.key,
        takes_pack=False,
        alone=True,
        gpu=True,
        measured=False,
        depth=1,
        cost=_SHARD_COST,
        shard=(number, count),
    )
