"""The blueprint of a study that is to run with some options."""

from __future__ import annotations

from functools import partial

from study.cluster.allotment import allotted_gpus
from study.design.blueprint import Blueprint
from study.options import Options
from study.spec.study import Study


def may_use_gpu(options: Options) -> bool:
    return options.device != "cpu" and options.gpus != 0 and bool(options.cluster or allotted_gpus())


def blueprint_for(study: Study, options: Options) -> Blueprint:
    return Blueprint(study, options.precision, options.only, partial(may_use_gpu, options))
