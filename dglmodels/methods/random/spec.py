from __future__ import annotations

from dglmodels.condensation.coreset_spec import coreset_method

METHOD = coreset_method("Training nodes picked at random", "dglmodels.methods.random.stages:pick")
