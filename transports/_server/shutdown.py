"""Learning that the server was told to stop.

Servers wait for open responses before they tell the app, so an endless stream would hold them for
good. While a stream is open, we therefore wrap the server's own signal handlers.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_listeners: set[Callable[[], object]] = set()


class _Handler:
    def __init__(self, theirs: Callable[[int, FrameType | None], object]) -> None:
        self.theirs = theirs

    def __call__(self, number: int, frame: FrameType | None) -> None:
        for listener in tuple(_listeners):
            listener()
        self.theirs(number, frame)


@contextmanager
def listening(listener: Callable[[], object]) -> Iterator[None]:
    """The listener runs inside a signal handler. Only the main thread can have those."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _listeners.add(listener)
    try:
        for number in _SIGNALS:
            handler = signal.getsignal(number)  # not callable if the signal kills, or is ignored
            if callable(handler) and not isinstance(handler, _Handler):
                signal.signal(number, _Handler(handler))
        yield
    finally:
        _listeners.remove(listener)
        for number in () if _listeners else _SIGNALS:
            if isinstance(ours := signal.getsignal(number), _Handler):
                signal.signal(number, ours.theirs)


def servers_handler() -> object:
    handler = signal.getsignal(signal.SIGTERM)
    return handler.theirs if isinstance(handler, _Handler) else handler
