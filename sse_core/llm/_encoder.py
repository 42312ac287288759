"""Items in, a provider's bytes out."""

from typing import Literal, Protocol, get_args

from .._encode import encode_comment
from ._model.items import ContentDelta, Done, Error, StreamItem
from ._write.endings import CUT
from ._write.halves import Halves

WrittenDialect = Literal["openai-chat", "anthropic", "openai-responses", "gemini", "events"]


class _Output(Protocol):
    error: Error | None

    def encode(self, item: StreamItem) -> bytes: ...
    def error_body(self, error: Error) -> bytes: ...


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
        self._output = _output_for(dialect, model, include_usage)
        self._encode = self._output.encode
        self._ended = False
        self.headers: dict[str, str] = {}
        """What the format needs in the head of a response, beside its content type."""
        # google-genai takes any line that is not data for the start of an error.
        self.keep_alive = b"\n\n" if dialect == "gemini" else encode_comment("keep-alive")
        """Bytes that this format's clients pass over between two messages."""
        self._halves = Halves()

    @property
    def error(self) -> Error | None:
        """The `Error` that the output ended in, also one that the encoder raised itself."""
        return self._output.error

    @property
    def ended(self) -> bool:
        """The output has had its terminal event, or has failed."""
        return self._ended or self._output.error is not None

    def error_body(self) -> bytes:
        """`error` as the JSON that goes with a bad status in this format, or b"" with no error."""
        return self._output.error_body(self.error) if self.error else b""

    def encode(self, item: StreamItem) -> bytes:
        """Return the bytes for the next event or item, or b"" while it must be held back.

        An `Error`, and a reply that a client must not take for complete, end the output in the
        format's own error. Anything after the terminal event is a `ValueError`.
        """
        if self._ended:
            raise ValueError("the reply has ended: an encoder writes one reply")
        if type(item) is ContentDelta and item.text[-1:] < "\ud800" and not self._halves:
            return self._encode(item)
        if not isinstance(item, StreamItem):
            raise TypeError(f"only events can be encoded, not a {type(item).__name__}")
        self._ended = isinstance(item, (Done, Error))
        return b"".join(map(self._encode, self._halves.mend(item)))

    def close(self) -> bytes:
        """Call when no more items will come. Before the terminal event, this gives an error."""
        return b"" if self._ended else self.encode(CUT)


def _output_for(dialect: str, model: str | None, include_usage: bool) -> _Output:
    """Imports a format only when it is used, as reading does."""
    from ._write.composer import Composer

    match dialect:
        case "openai-chat":
            from ._dialects.openai_chat.write import ChatWriter

            return Composer(ChatWriter(include_usage), model)
        case "anthropic":
            from ._dialects.anthropic.write import AnthropicWriter

            return Composer(AnthropicWriter(), model)
        case "openai-responses":
            from ._dialects.openai_responses.write import ResponsesWriter

            return Composer(ResponsesWriter(), model)
        case "gemini":
            from ._dialects.gemini.write import GeminiWriter

            return Composer(GeminiWriter(), model)
        case "events":
            from ._dialects.events.write import EventsWriter

            return EventsWriter(model)
    raise ValueError(f"dialect must be one of {list(get_args(WrittenDialect))}, not {dialect!r}")
