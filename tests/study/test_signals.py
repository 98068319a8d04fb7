import signal
import time
import weakref
from contextlib import suppress

import pytest

from study.engine.signals import Interrupted, interruptible


class Thing:
    pass


def test_a_signal_inside_a_weak_references_callback_still_stops_the_run():
    steps = 0
    with pytest.raises(Interrupted) as stop, interruptible():
        weakref.finalize(Thing(), signal.raise_signal, signal.SIGTERM)
        for steps in range(3000):  # noqa: B007
            time.sleep(0.01)
    assert stop.value.exit_status == 143 and steps < 2999


def test_a_signal_that_a_library_swallows_is_raised_at_the_next_check():
    with pytest.raises(Interrupted), interruptible() as check:
        check()
        with suppress(BaseException):
            signal.raise_signal(signal.SIGTERM)
        try:
            check()
        except Interrupted:
            steps = ["checked"]
    assert steps == ["checked"]
