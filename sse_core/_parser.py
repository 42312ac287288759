"""The public face of the scanner: the ways to take from its queue."""

from collections.abc import Iterator
from types import MemberDescriptorType
from typing import Any

from ._chunks import MAX_MESSAGE_SIZE, checked_limit
from ._messages import DEFAULT_EVENT, Comment, Frame, SseMessage, UnknownLine
from ._twins import Scanner, twin


class SseParser(Scanner):
    """Turns bytes, cut anywhere, into `SseMessage`s: call `feed`, then iterate.

    Iteration, `next_event`, `next_typed_event` and `items` take from one queue.

    `max_message_size` bounds the bytes of one message's lines, and of any other line. Past it,
    reading gives the earlier messages and then raises `MessageTooLargeError`, for good.
    `last_event_id` is the id to start from. `per_line=True` ends a message at each `data:` line,
    for servers that send no blank lines.
    """

    unfinished: SseMessage | None
    """After `close`, the message that was dropped because no blank line ended it."""

    def __init__(
        self,
        max_message_size: int = MAX_MESSAGE_SIZE,
        last_event_id: str = "",
        per_line: bool = False,
    ) -> None:
        Scanner.__init__(self, checked_limit(max_message_size), last_event_id, per_line)
        self.unfinished = None

    def close(self) -> None:
        """Mark the end of the stream, and set `unfinished`. May be called twice."""
        match twin.finish(self):
            case (str(data), event, id):
                self.unfinished = _message((data, event, id))

    def items(self) -> Iterator[SseMessage | Comment | UnknownLine]:
        """Drain the messages together with the lines that a client ignores, in stream order."""
        while item := twin.take(self):
            if not isinstance(item, str):
                yield _message(item) if isinstance(item, tuple) else item

    def next_event(self) -> str | None:
        """Return the next message's data, or None if no message is complete."""
        typed = self.next_typed_event()
        return None if typed is None else typed[1]

    def next_typed_event(self) -> tuple[str | None, str] | None:
        """Return the next (event type, data), or None. The type is None if the frame named none."""
        while item := twin.take(self):
            if isinstance(item, tuple):
                return item[1] or None, item[0]
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle opens under either twin."""
        scanned = (type(self), twin.dump(self), self.last_event_id, self.retry)
        return _restore, scanned, self.__getstate__()

    def __getstate__(self) -> object:
        """As usual, a subclass's slots included, but without those of the Python twin."""
        slots = {
            name: getattr(self, name)
            for cls in type(self).__mro__
            for name, member in vars(cls).items()
            if type(member) is MemberDescriptorType and cls is not Scanner and hasattr(self, name)
        }
        return (vars(self), slots) if slots else dict(vars(self))


def _restore(cls: type[SseParser], state: tuple[Any, ...], id: str, retry: int | None) -> SseParser:
    parser = cls.__new__(cls)
    twin.load(parser, state)
    parser.last_event_id, parser.retry = id, retry
    return parser


def _message(frame: Frame) -> SseMessage:
    data, event, id = frame
    return SseMessage(data, event or DEFAULT_EVENT, id)
