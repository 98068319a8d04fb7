"""The parameters that every method has."""

from __future__ import annotations

from dglmodels.spec.config import Config
from dglmodels.spec.params import Param


def _is_random(config: Config) -> bool:
    return bool(config["data.split"] == "random")


COMMON_PARAMS = (
    Param(
        "data.split",
        str,
        None,
        "`given`, `random` (stratified, from the seed) or `per_class` (20 a class). Default: given, where there is one",
        choices=("given", "random", "per_class"),
    ),
    Param(
        "data.train_share", float, 0.6, "Of the labelled nodes, in a random split", above=0, below=1, when=_is_random
    ),
    Param(
        "data.val_share",
        float,
        0.2,
        "The same for validation. The rest are test nodes",
        above=0,
        below=1,
        when=_is_random,
    ),
    Param(
        "data.test_seed",
        int,
        None,
        "Every cell takes this seed's test nodes, or of several stored splits this seed's. Default: 0 in a search",
        at_least=0,
    ),
    Param(
        "data.normalize",
        str,
        None,
        "`columns` takes each column's unit away; `rows` sum to 1; `standard` z-scores all. Default: by the data",
        choices=("none", "columns", "rows", "standard"),
    ),
    Param(
        "data.direction",
        str,
        "undirected",
        "A node hears from the sources of its edges (`in`), from their targets (`out`), or from `both`, kept apart",
        choices=("undirected", "in", "out", "both"),
    ),
    Param("data.edge_weights", bool, True, "Use the edges' weights, where the data has any"),
    Param(
        "data.setting",
        str,
        "transductive",
        "`inductive` drops the edges between training, validation and test nodes",
        choices=("transductive", "inductive"),
    ),
    Param(
        "data.features",
        str,
        "given",
        "`text` feeds the model the text embeddings, so it needs the encoder at inference",
        choices=("given", "text"),
    ),
    Param("text.encoder", str, "sentence-transformers/all-MiniLM-L6-v2", "A model's name on Hugging Face, or a folder"),
    Param(
        "text.prefix", str, "", "Put before every text, in place of the model's own prompt. e5 models need `query: `"
    ),
    Param("text.trust_remote_code", bool, False, "Let the encoder run the Python code that comes with it"),
    Param("analysis.cost", bool, False, "Train each stage alone, and report time, peak memory and latency"),
)
