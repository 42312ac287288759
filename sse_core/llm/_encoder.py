"""Items in, a provider's bytes out."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, get_args

from .._encode import encode_comment
from ._model.finish import CUT
from ._model.items import Done, Error, StreamItem

if TYPE_CHECKING:
    from ._dialects.events.write import EventsWriter
    from ._write.scheduler import Scheduler

WrittenDialect = Literal["openai-chat", "anthropic", "openai-responses", "gemini", "events"]

_COMMENT = encode_comment("keep-alive")
# OpenAI's own server sends this, and Codex gives up on comments alone (openai/codex#31539). The
# openai SDKs refuse it before the response has started.
_KEEPALIVE_EVENT = b'event: keepalive\ndata: {"type":"keepalive"}\n\n'


class LlmEncoder:
    """Writes a reply as SSE, as a provider would, so that the provider's own SDK can read it.

    `dialect` is "openai-chat", "anthropic", "openai-responses", "gemini", or "events" for our own
    tagged JSON. `model` replaces the reply's model. With `include_usage=False`, chat has no last
    chunk with the usage and no choices. An encoder does no I/O, and writes one reply.

    Give it `items()`, since only those carry the signatures and ids that the next request needs.
    """

    def __init__(
        self, dialect: WrittenDialect | str, model: str | None = None, include_usage: bool = True
    ) -> None:
        from ._write.normaliser import Normaliser  # only now, so that readers do not pay for it

        self._writer = _writer_for(dialect, include_usage)
        self._normaliser = Normaliser(self._writer, model)
        self._dialect, self._model, self._ended = dialect, model, False
        self.headers: dict[str, str] = {}
        """What the format needs in a response's headers, beside its content type."""
        # google-genai takes any line that is not data for the start of an error.
        self.keep_alive = b"\n\n" if dialect == "gemini" else _COMMENT
        """Bytes that this format's clients pass over between two messages. Read it each time."""

    @property
    def error(self) -> Error | None:
        """The `Error` that the output ended in, also one that the encoder raised itself."""
        return self._normaliser.error

    @property
    def ended(self) -> bool:
        """The output has had its terminal event, or has failed."""
        return self._ended or self._normaliser.error is not None

    def error_body(self) -> bytes:
        """`error` as the JSON that goes with a bad status in this format, or b"" with no error."""
        return self._writer.error_body(self.error) if self.error else b""

    def encode(self, item: StreamItem) -> bytes:
        """Return the bytes for the next event or item, or b"" while it must be held back.

        An `Error`, and a reply that a client must not take for complete, end the output in the
        format's own error. Anything after the terminal event is a `ValueError`.
        """
        if type(item) is not self._normaliser.running:
            if self._ended:
                raise ValueError("the reply has ended: an encoder writes one reply")
            if not isinstance(item, StreamItem):
                raise TypeError(f"only events can be encoded, not a {type(item).__name__}")
            self._ended = isinstance(item, (Done, Error))
            if self._dialect == "openai-responses" and self.keep_alive is _COMMENT:
                data = self._normaliser.encode(item)
                self.keep_alive = _KEEPALIVE_EVENT if data else _COMMENT
                return data
        return self._normaliser.encode(item)

    def whole(self, items: Iterable[StreamItem]) -> bytes:
        """Return the JSON that the provider gives for `stream: false`.

        Where `encode` would have ended in an error, this sets `error` and gives `error_body()`.
        """
        from ._write.normaliser import Normaliser
        from ._write.scheduler import Scheduler

        writer = _writer_for(self._dialect, include_usage=True)
        if self._ended or not isinstance(writer, Scheduler):
            raise ValueError("whole() needs a new encoder, in one of the four providers' formats")
        self._normaliser = Normaliser(writer, self._model)
        stream = b"".join([*map(self.encode, items), self.close()])
        return self.error_body() or writer.whole(stream)

    def close(self) -> bytes:
        """Call when no more items will come. Before the terminal event, this gives an error."""
        return b"" if self._ended else self.encode(CUT)


def _writer_for(dialect: str, include_usage: bool) -> "Scheduler | EventsWriter":
    """Imports a format only when it is used, as reading does."""
    from ._write.scheduler import Scheduler

    match dialect:
        case "openai-chat":
            from ._dialects.openai_chat.write import ChatWriter

            return Scheduler(ChatWriter(include_usage))
        case "anthropic":
            from ._dialects.anthropic.write import AnthropicWriter

            return Scheduler(AnthropicWriter())
        case "openai-responses":
            from ._dialects.openai_responses.write import ResponsesWriter

            return Scheduler(ResponsesWriter())
        case "gemini":
            from ._dialects.gemini.write import GeminiWriter

            return Scheduler(GeminiWriter())
        case "events":
            from ._dialects.events.write import EventsWriter

            return EventsWriter()
    raise ValueError(f"dialect must be one of {list(get_args(WrittenDialect))}, not {dialect!r}")
