"""Declaring a method that uses a language model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from dglmodels.analyses.spec import NEW_NODE
from dglmodels.spec.config import Config
from dglmodels.spec.costs import training_nodes
from dglmodels.spec.method import Cost, DataInfo, Default, Method, Stage
from dglmodels.spec.params import LANGUAGE_MODEL, Param, Range
from dglmodels.spec.usual_params import dropout, epochs, learning_rate, weight_decay

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SMALL_DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_GENERATOR = "google/flan-t5-base"
# Planning loads no model, so costs are those of the small ones.
_FLOPS_FOR_A_TOKEN = {"encoder": 5e7, "decoder": 3e8, "generator": 3e8}
_MODEL_BYTES = 2 << 30

Problems = Callable[[Config, DataInfo], Iterable[str]]

CLASS_NAMES = Param(
    "prompt.classes", object, None, "A list of the classes in words, in their order. Default: their names"
)


def model_params(section: str, model: str, tokens: int) -> list[Param]:
    about = "A model's name on Hugging Face, or a folder"
    return [
        Param(f"{section}.model", str, model, about, refers_to=LANGUAGE_MODEL),
        Param(
            f"{section}.tokens", int, tokens, "A node's text is cut to so many", at_least=4, search=[32, 64, 128, 256]
        ),
    ]


def tuning_params(
    section: str, *, lr: float, decay: float, passes: int, batch_size: int, least: int = 1
) -> list[Param]:
    """Those of a `Tuning`."""
    return [
        replace(learning_rate(f"{section}.lr", lr), search=Range(lr / 10, lr * 10, log=True)),
        weight_decay(f"{section}.weight_decay", decay),
        replace(
            epochs(f"{section}.epochs", passes, "Epochs", least), search=Range(max(passes // 2, 1), 2 * passes + 2)
        ),
        Param(f"{section}.batch_size", int, batch_size, "Examples a step", at_least=1, search=[8, 32, 128]),
    ]


def patience(name: str, default: int | None) -> Param:
    about = "Stop after this many epochs without a better validation score; null trains all"
    return Param(name, int, default, about, at_least=1, search=Range(10, 100))


def reading_cost(config: Config, section: str, texts: float, more_tokens: int = 0) -> Cost:
    """Of a pass over so many texts. Training costs three."""
    tokens = texts * (config[f"{section}.tokens"] + more_tokens)
    return Cost(flops=tokens * _FLOPS_FOR_A_TOKEN[section], memory=_MODEL_BYTES)


FROZEN_ENCODER_PARAMS = [
    *model_params("encoder", SMALL_ENCODER, 256),
    Param(
        "encoder.levels", int, 3, "Layers that are pooled, evenly spaced up to the last", at_least=1, search=[1, 3, 5]
    ),
]
POOL = Stage(
    "pool",
    "dglmodels.language.pooling:pool_texts",
    reads=["encoder"],
    data=["texts"],
    seeded=False,
    sharded=True,
    cost=lambda config, info: reading_cost(config, "encoder", info.nodes),
)
"""Stores `states` [N, levels, D]."""

GENERATOR_PARAMS = [
    *model_params("generator", SMALL_GENERATOR, 128),
    Param("generator.new_tokens", int, 64, "The longest reason that it writes", at_least=0, search=[16, 32, 64]),
]

TUNED_ENCODER_PARAMS = [
    *model_params("encoder", SMALL_ENCODER, 128),
    *tuning_params("encoder", lr=2e-5, decay=0.0, passes=4, batch_size=9),
    dropout("encoder.dropout", 0.3, "Dropout before its classifier"),
    Param("encoder.label_smoothing", float, 0.3, "Label smoothing", at_least=0, below=1, search=Range(0, 0.3)),
]


def tuned_encoder_stages(subject: str, inputs: Sequence[str] = ()) -> list[Stage]:
    """`tune_SUBJECT`, and `read_SUBJECT`, which stores `states` [N, D]. With inputs, those hold the texts."""

    def tuning_cost(config: Config, info: DataInfo) -> Cost:
        return reading_cost(config, "encoder", 3 * config["encoder.epochs"] * training_nodes(config, info))

    tune = Stage(
        f"tune_{subject}",
        "dglmodels.language.tuned_encoder:tune_encoder",
        reads=["encoder"],
        data=["texts", "labels"],
        inputs=inputs,
        uses_metric=False,
        cost=tuning_cost,
    )
    read = Stage(
        f"read_{subject}",
        "dglmodels.language.tuned_encoder:read_texts",
        reads=["encoder.model", "encoder.tokens"],
        data=["texts"],
        inputs=[*inputs, tune.name],
        sharded=True,
        cost=lambda config, info: reading_cost(config, "encoder", info.nodes),
    )
    return [tune, read]


def score_stage(sharded: str) -> Stage:
    """It scores the `logits` of that stage."""
    function = "dglmodels.language.tuning:score_shards"
    return Stage("score", function, data=["labels"], inputs=[sharded], cost=lambda config, info: Cost(calls=1000))


def language_method(
    about: str, params: Sequence[Param], stages: Sequence[Stage], new_node: str, problems: Problems | None = None
) -> Method:
    """`new_node` is the function that times the labelling of one node. It gets all parameters and all stages."""
    has_prompts = CLASS_NAMES in params

    def defaults(given: Config, info: DataInfo) -> dict[str, Default]:
        names = [name.replace("_", " ") for name in info.class_sizes]
        return {CLASS_NAMES.name: Default(names, "the data set")} if has_prompts else {}

    def all_problems(config: Config, info: DataInfo) -> Iterator[str]:
        if has_prompts:
            yield from _class_name_problems(config[CLASS_NAMES.name], info)
        if config["data.direction"] != "undirected":
            yield f"data.direction = {config['data.direction']}: this method takes an undirected graph"
        if problems:
            yield from problems(config, info)

    timing = Stage(
        "new_node",
        new_node,
        reads=sorted({param.name.partition(".")[0] for param in params}),
        data=sorted({part for stage in stages for part in stage.data} - {"text"}),
        inputs=[stage.name for stage in stages],
        when=lambda config: config[NEW_NODE.name],
        analysis=True,
        cost=lambda config, info: Cost(flops=1e12, memory=_MODEL_BYTES),
    )
    return Method([*params, NEW_NODE], [*stages, timing], help=about, defaults=defaults, problems=all_problems)


def _class_name_problems(names: Any, info: DataInfo) -> Iterator[str]:
    order = f"a list of {info.classes} names, for {', '.join(info.class_sizes)} in this order"
    is_a_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
    if not (is_a_list and len(names) == len(set(names)) == info.classes):
        yield f"prompt.classes must be {order}, no two of them alike"
    elif not all(any(map(str.isalpha, name)) for name in names):
        yield f"a language model needs the classes in words. Set prompt.classes to {order}"
