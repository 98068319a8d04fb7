"""A user's method whose functions for planning, such as `problems` and `when`, can import the user's modules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any

from dglmodels.spec.method import Method, Stage
from dglmodels.spec.params import Param
from study.usercode.loading import running
from study.usercode.snapshot import UserCode


def with_own_imports(method: Method, code: UserCode) -> Method:
    params, stages = [_wrapped(param, code) for param in method.params], [_wrapped(s, code) for s in method.stages]
    return _wrapped(replace(method, params=params, stages=stages), code)


def _wrapped[Declaration: (Method, Stage, Param)](declaration: Declaration, code: UserCode) -> Declaration:
    values = {field.name: getattr(declaration, field.name) for field in fields(declaration)}
    callbacks = {name: value for name, value in values.items() if callable(value) and not isinstance(value, type)}
    changes: dict[str, Any] = {name: _retried(callback, code) for name, callback in callbacks.items()}
    return replace(declaration, **changes)


def _retried(callback: Callable[..., Any], code: UserCode) -> Callable[..., Any]:
    """Planning calls these for every cell, and few import anything, so the modules are swapped only when one must."""

    def call(arguments: tuple[Any, ...]) -> Any:
        result = callback(*arguments)
        return list(result) if isinstance(result, Iterator) else result

    def call_or_retry(*arguments: Any) -> Any:
        try:
            return call(arguments)
        except ImportError:
            with running([code]):
                return call(arguments)

    return call_or_retry
