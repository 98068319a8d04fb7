"""A shard of a data set's text embeddings, as a worker's task."""

from __future__ import annotations

from dglmodels.spec.output import Output
from dglmodels.task import Task
from dglmodels.text_embedding import EncoderConfig, ShardEmbedder


def embed_shard(task: Task) -> Output:
    embedder = ShardEmbedder(task.texts, EncoderConfig(**task.params["encoder"]), task.device)
    return Output(tensors={"embeddings": embedder.embed(task.shard[0])})
