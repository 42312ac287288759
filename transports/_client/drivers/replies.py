"""The streams of LLM replies, imported at their first use, so that feeds need no msgspec."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .async_events import AsyncLlmEventStream as AsyncLlmEventStream
    from .sync_events import LlmEventStream as LlmEventStream
else:

    def __getattr__(name: str) -> type:
        if name == "LlmEventStream":
            from .sync_events import LlmEventStream as stream
        elif name == "AsyncLlmEventStream":
            from .async_events import AsyncLlmEventStream as stream
        else:
            raise AttributeError(f"module {__name__.rsplit('.', 3)[0]!r} has no attribute {name!r}")
        globals()[name] = stream
        return stream
