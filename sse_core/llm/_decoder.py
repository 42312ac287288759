"""The public face of the pipeline: bytes in, events out."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

from .._chunks import MAX_MESSAGE_SIZE, is_payload
from .._typing import Unpack
from ._dialects import DialectName
from ._model.items import ONLY_ITEMS, StreamEvent, StreamItem, Usage
from ._pipeline import Pipeline
from ._read.dialect import DialectFunction
from ._read.filters import ThinkTags


class DecoderOptions(TypedDict, total=False):
    """The options of `LlmDecoder`, for a function of yours that passes them on."""

    dialect: DialectName | str | DialectFunction
    strict: bool
    allow_unfinished: bool
    think_tags: ThinkTags
    keep_output: bool
    max_message_size: int
    per_line: bool
    text_tools: Sequence[Mapping[str, Any]] | None


class LlmDecoder:
    """Turns the bytes of a streamed reply into events: `feed`, iterate, and `close` at the end.

    The events are `StreamStart`, content and `Done`, or they end in `Error`: exactly one terminal
    event, and nothing after it. No bytes raise anything but `MessageTooLargeError`, which comes
    from iteration, after the earlier events.

    - `dialect`: the name of a wire format, or "auto" to let the first payload that tells decide.
      Or a function `read(payload, event)` that gives the events of a format of your own; what it
      raises reaches you as itself.
    - `strict`: a damaged payload or other data that is no JSON object is
      `Error("malformed")`, not a logged warning.
    - `allow_unfinished`: a close with neither marker nor finish reason is `Done`, not
      `Error("truncated")`.
    - `think_tags`: a leading `<think>...</think>` in the content is reasoning. Or give another
      pair of tags; with `("", "</think>")` the reply starts inside the block.
    - `keep_output`: `Done.output` holds the turn in the provider's form, for `Reply.to_messages`.
    - `max_message_size`, `per_line`: as for `SseParser`.
    - `text_tools`: the request's own list of tools. A call that the model wrote as markup then
      leaves the text and becomes a call. It is off by default, since a quoted call can look alike.
    """

    def __init__(
        self,
        dialect: DialectName | str | DialectFunction = "auto",
        strict: bool = False,
        allow_unfinished: bool = False,
        think_tags: ThinkTags = False,
        keep_output: bool = False,
        max_message_size: int = MAX_MESSAGE_SIZE,
        per_line: bool = False,
        text_tools: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._queue: deque[StreamItem] = deque()
        self._pipeline = Pipeline(
            self._queue,
            dialect,
            strict,
            allow_unfinished,
            think_tags,
            keep_output,
            max_message_size,
            per_line,
            text_tools,
        )

    @property
    def finished(self) -> bool:
        """True once the terminal event is decoded. Further bytes are ignored."""
        return self._pipeline.finished

    @property
    def usage(self) -> Usage | None:
        """The usage so far, as of the bytes that were fed."""
        return self._pipeline.usage.so_far()

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        """Take the next bytes, cut anywhere."""
        self._pipeline.feed(chunk)

    def feed_message(self, data: str, event: str | None = None) -> None:
        """Take one SSE message instead of bytes, from code that already does the framing."""
        if not isinstance(data, str):
            raise TypeError(f"data must be str, not {type(data).__name__}: bytes go to feed()")
        self._pipeline.feed_message(data, event or "")

    def feed_payload(self, payload: Mapping[str, Any], event: str | None = None) -> None:
        """Take one payload that is already parsed. `event` is its name, if it came with one."""
        if not is_payload(payload):
            raise TypeError(
                f"a payload must be a mapping, not {type(payload).__name__}: "
                "bytes go to feed(), and text to feed_message()"
            )
        self._pipeline.feed_payload(payload, event)

    def close(self) -> None:
        """Mark the clean end of the stream; iteration then gives the terminal event."""
        self._pipeline.close()

    def __iter__(self) -> Iterator[StreamEvent]:
        """Drain the events decoded so far."""
        queue = self._queue
        while queue:
            item = queue.popleft()
            if type(item) not in ONLY_ITEMS:
                yield item  # type: ignore[misc]
        if self._pipeline.overflow:
            raise self._pipeline.overflow

    def items(self) -> Iterator[StreamItem]:
        """Drain the events with the ends of calls and the borders of parts, from the same queue."""
        while self._queue:
            yield self._queue.popleft()
        if self._pipeline.overflow:
            raise self._pipeline.overflow


def sse_event_stream_from_buffer(
    body: bytes | bytearray | memoryview, **options: Unpack[DecoderOptions]
) -> list[StreamEvent]:
    """Decode a whole body. Takes the options of `LlmDecoder`, and gives the same events."""
    decoder = LlmDecoder(**options)
    decoder.feed(body)
    decoder.close()
    return list(decoder)
