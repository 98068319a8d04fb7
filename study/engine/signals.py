"""Ctrl-C and SIGTERM, as one exception."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_SECONDS_BEFORE_RESENDING = 0.02


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


@contextmanager
def interruptible() -> Iterator[Callable[[], None]]:
    """Every write is atomic, so a run may stop at any line.

    It yields a function that raises for a signal whose exception some library has swallowed.
    """
    if threading.current_thread() is not threading.main_thread():
        yield lambda: None
        return

    received: list[int] = []
    timers: list[threading.Timer] = []

    def check() -> None:
        if received:
            raise Interrupted(received[0])

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        check()

    def resend(unraisable: Any) -> None:
        """Python drops an exception that is raised in a finaliser or a weak reference's callback."""
        if not (received and isinstance(unraisable.exc_value, Interrupted)):
            earlier_hook(unraisable)
            return
        timers.append(threading.Timer(_SECONDS_BEFORE_RESENDING, signal.pthread_kill, (main_thread, received[0])))
        timers[-1].start()

    main_thread, earlier_hook, sys.unraisablehook = threading.get_ident(), sys.unraisablehook, resend
    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield check
        check()
    except BaseException:
        if received:  # Ray may have replaced the exception, or died of the same signal
            raise Interrupted(received[0]) from None
        raise
    finally:
        for timer in timers:
            timer.cancel()
        sys.unraisablehook = earlier_hook
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
