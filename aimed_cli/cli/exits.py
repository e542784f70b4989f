"""How the process ends: its exit codes, and the signals that stop it."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
STOPS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def unwind_on_stops() -> None:
    """Make each stop an exception, so that unfinished output is removed on the way out."""
    for stop in STOPS:
        if signal.getsignal(stop) is not signal.SIG_IGN:  # as under nohup
            signal.signal(stop, _exit)


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """Let a stop end the process even in a long LAPACK call, where Python handles no signal."""
    with ExitStack() as restoring:
        for stop in STOPS:
            if callable(signal.getsignal(stop)):
                handler = signal.signal(stop, signal.SIG_DFL)
                restoring.callback(signal.signal, stop, handler)
        yield


def _exit(signal_number: int, frame: FrameType | None) -> None:
    sys.exit(128 + signal_number)
