from __future__ import annotations

from dglmodels.condensation.coreset_spec import EMBED, coreset_method

METHOD = coreset_method(
    "Training nodes that cover their class's embeddings", "dglmodels.methods.kcenter.stages:pick", EMBED
)
