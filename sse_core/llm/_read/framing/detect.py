"""Which framing a body has, by its first bytes and whatever their chunking."""

from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Protocol

from ...._chunks import as_bytes
from ..._model.items import Error
from ..._model.json import load_object
from ..payloads.reader import PayloadReader
from ..provider_errors import find_bare_error
from .aws import PRELUDE_SIZE, AwsFraming, has_prelude
from .json_values import JsonFraming, JsonSplitter
from .sse import SseFraming

_MOST_UNRECOGNISED = 2**16  # bytes of white space and JSON before a first payload


class Framing(Protocol):
    def feed(self, chunk: bytes | bytearray | memoryview) -> None: ...

    def flush(self) -> None:
        """No more bytes will come: read what can be read of those that are held."""

    def close(self) -> None:
        """The body has ended cleanly."""


class AnyFraming:
    """Keeps the first bytes until they tell, and then gives them to their framing.

    JSON is provisional until a payload is recognised, since SSE may follow a line of junk.
    """

    def __init__(self, payloads: PayloadReader, max_size: int, per_line: bool) -> None:
        # Rebound once the framing is known, so that a token pays nothing for the choice.
        self.feed: Callable[[bytes | bytearray | memoryview], None] = self._detect
        self.sse = SseFraming(payloads, max_size, per_line)
        self._payloads = payloads
        self._max_size = max_size
        self._framing: Framing | None = None
        self._kept = bytearray()
        self._json: JsonSplitter | None = None
        self._unrecognised = 0

    def flush(self) -> None:
        (self._framing or self._choose(self.sse)).flush()

    def close(self) -> None:
        if self._framing is None and self._is_cut():
            problem = "the reply is incomplete: the body ended inside its first payload"
            self._payloads.fail(Error("truncated", problem))
        else:
            (self._framing or self._choose(self.sse)).close()

    def _detect(self, chunk: bytes | bytearray | memoryview) -> None:
        data = as_bytes(chunk)
        self._kept += data
        if self._json:
            self._try_json(self._json, data)
        elif self._may_be_aws():
            return
        elif len(self._kept) >= PRELUDE_SIZE and has_prelude(bytes(self._kept[:PRELUDE_SIZE])):
            self._choose(AwsFraming(self._payloads, self._max_size))
        elif (text := self._text()).lstrip()[:1] in (b"", b"{", b"["):
            self._json = JsonSplitter(self._max_size)
            self._try_json(self._json, text)
        else:
            self._choose(self.sse)

    def _may_be_aws(self) -> bool:
        """The fifth byte, the highest of the headers' length, is 0 there, and never in text."""
        return len(self._kept) < PRELUDE_SIZE and not any(self._kept[4:5])

    def _text(self) -> bytes:
        return bytes(self._kept).removeprefix(BOM_UTF8)

    def _try_json(self, splitter: JsonSplitter, data: bytes) -> None:
        excess = max(len(self._kept) - self._max_size - _MOST_UNRECOGNISED, 0)
        # Bytes past the limit must not decide, or a large chunk would differ from small ones.
        for kind, text in splitter.split(data[: len(data) - excess]):
            payload = load_object(text) or {}
            if kind == "value" and self._payloads.recognises(payload):
                self._kept[:] = self._text()
                self._choose(JsonFraming(self._payloads, self._max_size, self.sse))
                return
            if kind == "value" and (error := find_bare_error(payload)):
                self._payloads.fail(error)
                return
            self._unrecognised += len(text)
            if kind == "junk" or self._unrecognised > _MOST_UNRECOGNISED:
                self._choose(self.sse)
                return
        if splitter.state == "junk" or excess:
            self._choose(self.sse)

    def _is_cut(self) -> bool:
        """Say whether the body began as AWS or JSON does, and ended before any of it was whole."""
        if self._json:
            return (self._json.in_value or self._json.in_array) and not self._unrecognised
        return self._text().lstrip()[:1] in (b"\0", b"{", b"[")

    def _choose(self, framing: Framing) -> Framing:
        self._framing, self.feed, self._json = framing, framing.feed, None
        kept = bytes(self._kept)
        self._kept.clear()
        framing.feed(kept)
        return framing
