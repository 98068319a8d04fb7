from __future__ import annotations

from dglmodels.condensation.coreset_spec import EMBED, coreset_method

METHOD = coreset_method(
    "Training nodes whose mean embedding follows their class's", "dglmodels.methods.herding.stages:pick", EMBED
)
