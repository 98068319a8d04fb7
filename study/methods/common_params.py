"""The parameters that every method has."""

from __future__ import annotations

from dglmodels.spec.params import Param

COMMON_PARAMS = (
    Param(
        "data.split",
        str,
        None,
        "`given`, `random` (60/20/20, from the seed) or `per_class` (20 a class). Default: given, where there is one",
        choices=("given", "random", "per_class"),
    ),
    Param(
        "data.test_seed",
        int,
        None,
        "Draw the test nodes once, from this seed; seeds then redraw only the others. Default: 0 in a search",
        at_least=0,
        when=lambda config: config["data.split"] != "given",
    ),
    Param(
        "data.normalize",
        str,
        None,
        "`rows` sum to 1; `standard` z-scores columns. Default: the data set's custom, none for your own",
        choices=("none", "rows", "standard"),
    ),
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
