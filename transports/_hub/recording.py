"""Writing a source to a log, as a response would write it to a client."""

import sys

from ... import MessageTooLargeError, SseMessage, SseParser
from .._server.output import Output, framed, log_unheard
from .log import ENTRY_SIZE
from .store import Writer


def as_kept(message: SseMessage | str) -> bytes:
    """A message's frame without its id, since the hub gives it one of its own."""
    if isinstance(message, SseMessage):
        return framed(SseMessage(message.data, message.event) if message.id else message)
    if not isinstance(message, str):
        raise TypeError(f"a message is an SseMessage or a str, not a {type(message).__name__}")
    return framed(message)


class Recording:
    """The sink of a recording's source."""

    def __init__(self, writer: Writer, output: Output, limit: int) -> None:
        self._writer, self._output, self._limit = writer, output, limit
        # Each message needs an id of its own. `write` bounds what the parser holds.
        self._parser = SseParser(max_message_size=sys.maxsize)
        self._size = 0

    async def write(self, data: bytes, ends_turn: bool) -> None:
        if self._output.ended:  # past any limit, since the format can tell of no failure after it
            self.write_ending(data)
            return
        self._size += len(data)
        self._parser.feed(data)
        for message in map(as_kept, self._parser):
            self._size += max(0, ENTRY_SIZE - len(message))  # the least that one takes
            if len(message) <= self._limit:
                await self._writer.wait_for_room(len(message))
                self._writer.write(message)
        if self._size > self._limit:
            problem = f"the recording takes more than max_recording_size, {self._limit} bytes"
            raise MessageTooLargeError(problem)

    def write_ending(self, data: bytes) -> None:
        self._parser.feed(data)
        for message in self._parser:
            self._writer.write(as_kept(message))

    def finish(self, failure: Exception | None) -> None:
        self._parser.close()
        if self._parser.unfinished and not failure:
            failure = ValueError("the source ended in the middle of a message")
        log_unheard(failure)
        self._writer.end("broken" if failure else "finished")
