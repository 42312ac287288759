"""Bytes to events: the framing, the choice of dialect, and how a stream ends."""

import functools
import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypedDict, cast

import msgspec

from .._errors import MessageTooLargeError
from .._messages import Comment, UnknownLine
from .._parser import MAX_MESSAGE_SIZE, Frame, SseParser, as_bytes
from .._text import excerpt
from ._builder import EventBuilder
from ._dialect import Dialect, Payload
from ._events import Error, StreamEvent
from ._json import REFUSED, JsonObject, as_text, conform, load, load_object, may_be_deep
from ._provider_errors import error_from_text, find_error
from ._stray import StrayLines
from ._surrogates import may_hold_surrogates
from .dialects import DIALECTS

if TYPE_CHECKING:
    from typing_extensions import Unpack

logger = logging.getLogger("sse_core")

DONE_MARKER = "[DONE]"
_MOST_WARNINGS = 5
_HEARTBEATS = ("ping", "keepalive", "heartbeat")


class DecoderOptions(TypedDict, total=False):
    dialect: str
    strict: bool
    allow_unfinished: bool
    think_tags: bool
    keep_output: bool
    max_message_size: int
    per_line: bool


class LlmDecoder:
    """Turns the bytes of a streamed reply into events: `feed`, iterate, and `close` at the end.

    The events are `StreamStart`, content and `Done`, or they end in `Error`: exactly one terminal
    event, and nothing after it. No bytes raise anything but `MessageTooLargeError`, which comes
    from iteration, after the earlier events.

    - `dialect`: "openai-chat", "anthropic", "openai-responses", "gemini", or "auto" to let the
      first payload that tells decide.
    - `strict`: data that is not a JSON object is `Error("malformed")`, not a logged warning.
    - `allow_unfinished`: a close with neither marker nor finish reason is `Done`, not
      `Error("truncated")`.
    - `think_tags`: a leading `<think>...</think>` in the content is reasoning.
    - `keep_output`: `Done.output` holds the turn in the provider's form, for `Reply.to_messages`.
    - `max_message_size`, `per_line`: as for `SseParser`.
    """

    def __init__(
        self,
        dialect: str = "auto",
        strict: bool = False,
        allow_unfinished: bool = False,
        think_tags: bool = False,
        keep_output: bool = False,
        max_message_size: int = MAX_MESSAGE_SIZE,
        per_line: bool = False,
    ) -> None:
        if dialect != "auto" and dialect not in DIALECTS:
            raise ValueError(f"dialect must be 'auto' or one of {list(DIALECTS)}, not {dialect!r}")
        self._names = tuple(DIALECTS) if dialect == "auto" else (dialect,)
        self._strict = strict
        self._allow_unfinished = allow_unfinished
        self._parser = SseParser(max_message_size, per_line=per_line)
        # The parser queues straight into this list, which is read out after every feed. That avoids
        # a generator and an SseMessage per token, and a deque per stream.
        self._items: list[Frame | Comment | UnknownLine] = []
        self._parser._queue = cast(Any, self._items)
        self._out = EventBuilder(think_tags)
        self._dialect = Dialect(self._out, keep_output)
        self._decode: Callable[[str], Payload] | None = None  # set once the dialect is known
        self._stray = StrayLines()
        self._foreign = ""  # the start of the first payload that no dialect recognised
        self._skipped = 0
        self._cut = False  # the stream ended inside a payload
        self._stopped = False  # a failure around the bytes stands in for the terminal event
        self._too_large: MessageTooLargeError | None = None

    @property
    def finished(self) -> bool:
        """True once the terminal event is decoded. Further bytes are ignored."""
        return self._out.finished and not self._stopped

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        """Take the next bytes, cut anywhere."""
        parser, out = self._parser, self._out
        if out.finished:
            as_bytes(chunk)
            return
        parser.feed(chunk)
        try:
            for item in self._items:
                if out.finished:
                    break
                if type(item) is tuple:
                    data, event, _ = item
                    if event == "error" or not self._dialect.read_token(data):
                        self._read_message(data, event)
                elif type(item) is UnknownLine and (error := self._stray.add(item.text)):
                    self._fail(error)
        finally:
            self._items.clear()
        if parser._too_large and not out.finished:
            self._stop()
            self._too_large = parser._failure()

    def feed_message(self, data: str, event: str | None = None) -> None:
        """Take one SSE message instead of bytes, from code that already does the framing."""
        if not isinstance(data, str):
            raise TypeError(f"data must be str, not {type(data).__name__}: bytes go to feed()")
        if not self._out.finished:
            self._items.append((data, event or "", ""))
            self.feed(b"")

    def close(self) -> None:
        """Mark the clean end of the stream; iteration then gives the terminal event."""
        self._read_tail()
        if self._out.finished:
            return
        if self._stray.start and self._decode is None:
            self._dialect.fail(self._not_event_stream())
        elif self._allow_unfinished or (self._out.all_choices_finished and not self._cut):
            self._complete()
        else:
            self._dialect.fail(self._unrecognised() or self._truncated())

    def __iter__(self) -> Iterator[StreamEvent]:
        """Drain the events decoded so far."""
        events = self._out.events
        while events:
            yield events.popleft()
        if self._too_large:
            raise self._too_large

    def _interrupt(self) -> None:
        """For the transports: the connection broke, so give up all that arrived.

        A terminal event follows only if the bytes themselves hold one.
        """
        self._read_tail()
        self._stop()

    def _stop(self) -> None:
        if not self._out.finished:
            # Every stage lets go of what it holds when a terminal event passes.
            self._dialect.fail(Error("transport", ""))
            self._out.events.pop()
            self._stopped = True

    def _read_tail(self) -> None:
        """Read a last message that lacks its blank line."""
        if self._out.finished:
            return
        self._parser.close()
        if message := self._parser.unfinished:
            # It came before any stray line that close() has only now queued.
            self._read_carefully(message.data, message.event, last=True)
        self.feed(b"")
        self._cut |= self._stray.inside_json

    def _read_message(self, data: str, event: str | None) -> None:
        if self._decode and event != "error" and not may_be_deep(data):
            # A well-formed payload goes straight into structs, and is never built as dicts.
            try:
                payload = self._decode(data)
            except REFUSED:
                pass
            else:
                if not self._dialect.read(payload, event) or payload.error:
                    self._check_for_error(load_object(data) or {}, event)
                return
        self._read_carefully(data, event)

    def _read_carefully(self, data: str, event: str | None, last: bool = False) -> None:
        if may_hold_surrogates(data):
            self._out.mend_surrogates()
        if (payload := load_object(data)) is not None:
            self._read_object(payload, data, event)
            return
        # Perhaps several payloads, from a server that leaves out blank lines.
        *lines, final = data.strip().split("\n")
        if event == "error" and load_object(final) is None:
            self._fail(error_from_text(data))
            return
        for line in lines:
            self._read_line(line, None)
        if last and final.startswith("{") and load_object(final) is None:
            self._cut = True
        elif not (last and final != DONE_MARKER and DONE_MARKER.startswith(final)):
            self._read_line(final, event)

    def _read_line(self, line: str, event: str | None) -> None:
        line = line.strip()
        if self._out.finished or line in ("", "null"):
            return
        if line == DONE_MARKER:
            self._complete()
        elif (payload := load_object(line)) is not None:
            self._read_object(payload, line, event)
        else:
            self._skip(line)

    def _read_object(self, payload: JsonObject, data: str, event: str | None) -> None:
        self._stray.end_run()
        if self._decode is None:
            self._choose_dialect(payload, data, event)
        typed = conform(self._dialect.payload_type, payload)
        if not self._dialect.read(typed, event) or typed.error or event == "error":
            self._check_for_error(payload, event)

    def _choose_dialect(self, payload: JsonObject, data: str, event: str | None) -> None:
        kind = as_text(payload.get("type")) or event or ""
        for name in self._names:
            if DIALECTS[name].recognises(payload, kind):
                self._dialect = DIALECTS[name](self._out, self._dialect.keep_output)
                self._decode = _decoder_for(self._dialect.payload_type)
                return
        if payload and kind not in _HEARTBEATS:
            self._foreign = self._foreign or excerpt(data)

    def _check_for_error(self, payload: JsonObject, event: str | None) -> None:
        if not self._out.finished and (error := find_error(payload, event)):
            self._fail(error)

    def _fail(self, error: Error) -> None:
        self._out.mend_surrogates()
        self._dialect.fail(error)

    def _skip(self, data: str) -> None:
        try:
            load(data)
            problem = "is not a JSON object"
        except ValueError as exc:
            problem = f"is not valid JSON ({exc})"
        if self._strict:
            self._fail(Error("malformed", f"a message's data {problem}: {excerpt(data)}"))
            return
        self._skipped += 1
        if self._skipped <= _MOST_WARNINGS:
            note = " (no more are logged)" if self._skipped == _MOST_WARNINGS else ""
            logger.warning("skipped data that %s%s: %s", problem, note, excerpt(data))

    def _complete(self) -> None:
        if error := self._unrecognised():
            self._fail(error)
        else:
            self._dialect.done()

    def _unrecognised(self) -> Error | None:
        """A stream in some other format must not pass as an empty reply."""
        if self._decode or not self._foreign:
            return None
        formats = " or ".join(self._names)
        return Error("malformed", f"no payload is in the {formats} format; one is: {self._foreign}")

    def _truncated(self) -> Error:
        how = "inside a message" if self._cut else "with neither a finish reason nor an end marker"
        return Error("truncated", f"the reply is incomplete: the stream ended {how}")

    def _not_event_stream(self) -> Error:
        start = self._stray.start
        advice = next(filter(None, (dialect.advice(start) for dialect in DIALECTS.values())), None)
        if advice is None and start.startswith("{"):
            advice = "did the request ask for a stream?"
        problem = "the body is not an event stream" + (f" ({advice})" if advice else "")
        return Error("malformed", f"{problem}; it starts: {excerpt(start)}")


@functools.cache
def _decoder_for(payload_type: type[Payload]) -> Callable[[str], Any]:
    return msgspec.json.Decoder(payload_type).decode


def sse_event_stream_from_buffer(
    body: bytes | bytearray | memoryview, **options: "Unpack[DecoderOptions]"
) -> list[StreamEvent]:
    """Decode a whole body. Takes the options of `LlmDecoder`, and gives the same events."""
    decoder = LlmDecoder(**options)
    decoder.feed(body)
    decoder.close()
    return list(decoder)
