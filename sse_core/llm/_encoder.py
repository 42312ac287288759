"""Events in, a provider's bytes out."""

from collections.abc import Callable
from typing import Literal, get_args

from ._events import ContentDelta, Done, Error, StreamItem

WrittenDialect = Literal["openai-chat", "anthropic", "openai-responses", "gemini", "events"]


class LlmEncoder:
    """Writes a reply as SSE, as a provider would, so that the provider's own SDK can read it.

    `dialect` is "openai-chat", "anthropic", "openai-responses", "gemini", or "events" for our own
    tagged JSON. `model` replaces the reply's model. An encoder does no I/O, and writes one reply.
    """

    def __init__(self, dialect: WrittenDialect | str, model: str | None = None) -> None:
        self._encode = _encoder_for(dialect, model)
        self._ended = False

    def encode(self, item: StreamItem) -> bytes:
        """Return the bytes for the next event or item, or b"" while it must be held back.

        An `Error`, and a call that a client must not run, end the output in the format's own
        error. Anything after the terminal event is a `ValueError`.
        """
        if self._ended:
            raise ValueError("the reply has ended: an encoder writes one reply")
        if type(item) is not ContentDelta:
            if not isinstance(item, StreamItem):
                raise TypeError(f"only events can be encoded, not a {type(item).__name__}")
            self._ended = isinstance(item, (Done, Error))
        return self._encode(item)


def _encoder_for(dialect: str, model: str | None) -> Callable[[StreamItem], bytes]:
    """Imports a format only when it is used, as reading does."""
    from ._writing.composer import Composer

    match dialect:
        case "openai-chat":
            from ._dialects.openai_chat.write import ChatWriter

            return Composer(ChatWriter(), model).encode
        case "anthropic":
            from ._dialects.anthropic.write import AnthropicWriter

            return Composer(AnthropicWriter(), model).encode
        case "openai-responses":
            from ._dialects.openai_responses.write import ResponsesWriter

            return Composer(ResponsesWriter(), model).encode
        case "gemini":
            from ._dialects.gemini.write import GeminiWriter

            return Composer(GeminiWriter(), model).encode
        case "events":
            from ._dialects.events import EventsWriter

            return EventsWriter(model).encode
    raise ValueError(f"dialect must be one of {list(get_args(WrittenDialect))}, not {dialect!r}")
