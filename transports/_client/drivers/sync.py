"""The sync driver: read, feed, close."""

import threading
from contextlib import suppress
from time import monotonic
from typing import Any, Generic

from .... import SseMessage
from ...._typing import Self, Unpack
from ..rules.failures import transport_error
from ..rules.messages import MessageReader
from ..rules.options import MessageOptions, check_names
from ..rules.reader import DRAIN_SECONDS, ERROR_BODY_SECONDS, MOST_LEFTOVER_BYTES, Reader, T
from ..sources.base import ByteSource
from .leftover import read_leftover


class Stream(Generic[T]):
    def __init__(self, source: ByteSource, reader: Reader[Any]) -> None:
        self._source = source
        self._reader = reader
        self._release_once = threading.Lock()

    def __enter__(self) -> Self:
        self.raise_for_status()
        return self

    def __exit__(self, kind: type[BaseException] | None, *exc_info: object) -> None:
        self._reader.abandon(kind)
        self._release()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        item: T = self._next_item()
        return item

    def _next_item(self, as_bytes: bool = False) -> Any:
        reader = self._reader
        # Another thread's close() replaces the queue, so the one that was checked stays as it is.
        if not (ready := reader.ready):
            if reader.gives_bytes is not as_bytes:
                reader.choose_way(as_bytes)
            self._fill()
            if not (ready := reader.ready):
                self._release()
                reader.raise_failure()
                raise StopIteration
        return reader.hand_over(ready.popleft())

    def next(self) -> T:
        """Return the next item, or raise `StopIteration`: the same as `next(stream)`."""
        return self.__next__()

    def raise_for_status(self) -> None:
        """Close and raise if the status or content type is refused, as entering `with` does."""
        if self._reader.refused:
            self._fill()
            self._release()
            self._reader.raise_failure()

    def close(self) -> None:
        """Close the source. May be called twice."""
        self._reader.abandon()
        self._release()

    def _fill(self) -> None:
        """Read until there is an item or an end."""
        reader = self._reader
        deadline = reader.idle_timeout and monotonic() + reader.idle_timeout
        try:
            if reader.state == "error body":
                seconds = reader.answer_seconds or ERROR_BODY_SECONDS
                reader.refuse(self._read_leftover(seconds, reader.body_limit))
            while not reader.ready and reader.state == "reading":
                try:
                    chunk = self._source.read_chunk()
                except Exception as exc:
                    fault = exc
                else:
                    reader.feed(chunk)
                    if deadline and not reader.ready and monotonic() > deadline:
                        reader.time_out()
                    continue
                reader.fail(transport_error(fault))
        except BaseException as exc:
            reader.interrupt(exc)
            self._release()
            raise

    def _read_leftover(self, seconds: float, size: int) -> bytes:
        return read_leftover(self._source, self._reader.body, seconds, size)

    def _release(self) -> None:
        if not self._release_once.acquire(blocking=False):
            return
        try:
            if self._reader.state == "drain":
                self._read_leftover(DRAIN_SECONDS, MOST_LEFTOVER_BYTES)
        finally:
            with suppress(Exception):  # it would hide how the stream itself ended
                self._source.close()


class SseMessageStream(Stream[SseMessage]):
    """An iterator of `SseMessage` and a context manager, from `sse_messages`. Read once.

    It closes its source at the end, on a failure, and on leaving `with`. Another declared content
    type is refused, unless `check_content_type=False`. `idle_timeout` is as for `LlmEventStream`.
    """

    _reader: MessageReader

    def __init__(self, source: ByteSource, **options: Unpack[MessageOptions]) -> None:
        check_names("sse_messages", options, MessageOptions)
        super().__init__(source, MessageReader(source, **options))

    @property
    def last_event_id(self) -> str:
        """The id to resume from. It never runs ahead of the messages handed over."""
        return self._reader.last_event_id

    @property
    def retry(self) -> int | None:
        """The reconnection time that the server asked for, in milliseconds."""
        return self._reader.parser.retry

    @property
    def unfinished(self) -> SseMessage | None:
        """After the end, the message that was dropped because no blank line ended it."""
        return self._reader.parser.unfinished
