"""A user's method with a known objective and faults to order. It notes every task that it finishes."""

import os
import random
import signal
import time
from pathlib import Path

import torch

from study import Cost, Curve, Method, Output, Param, Range, Stage


def prepare(task):
    return Output(tensors={"noise": torch.tensor(random.Random(task.seed).gauss(0, 0.01))})


def score(task):
    toy = task.section("toy")
    time.sleep(toy["sleep"])
    if toy["x"] == toy["fail_at"] and task.seed == 0:
        fault = toy["fault"] if Path(toy["log"]).with_name("faulty").exists() else None
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "disk":
            raise OSError(28, "No space left on device")
        if fault == "memory":
            torch.empty(1 << 60, dtype=torch.uint8)
        if fault == "raise":
            raise ValueError("the toy broke")
    value = 0.9 - (toy["x"] - 0.3) ** 2 - 0.02 * (toy["n"] - 2) ** 2 + float(task.inputs["prepare"]["noise"])
    value += random.Random(f"{toy['x']} {toy['n']} {task.seed}").gauss(0, 0.002)
    if toy["log"]:
        with Path(toy["log"]).open("a") as log:
            log.write(f"{toy['x']} {toy['n']} {task.seed}\n")
    metrics = {"val_accuracy": value, "test_accuracy": value - 0.01, "size": toy["n"]}
    return Output(metrics=metrics, curves={"loss": Curve([1, 2, 3], [3, 2, 1 - value]), "test_loss": Curve([1], [1])})


METHOD = Method(
    [
        Param("toy.x", float, 0.0, at_least=0, at_most=1, search=Range(0, 1)),
        Param("toy.n", int, 1, at_least=0, search=Range(0, 5)),
        Param("toy.sleep", float, 0.0),
        Param("toy.log", str, ""),
        Param("toy.fail_at", float, None),
        Param("toy.fault", str, "raise"),
    ],
    [
        Stage("prepare", "prepare", data=[], cost=lambda config, info: Cost()),
        Stage(
            "score",
            "score",
            reads=["toy"],
            data=[],
            inputs=["prepare"],
            cost=lambda c, info: Cost(calls=1e5 * c["toy.sleep"]),
        ),
    ],
    problems=lambda config, info: ["n = 5 is impossible"] * (config["toy.n"] == 5),
)
