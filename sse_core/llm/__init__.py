"""A streamed LLM reply as typed events, without I/O: feed bytes to an `LlmDecoder`."""

from typing import TYPE_CHECKING

from ._decoder import DecoderOptions, LlmDecoder, sse_event_stream_from_buffer
from ._dialects.openai_chat.chunk import parse_chat_chunk
from ._encoder import LlmEncoder
from ._model.items import (
    ContentDelta,
    Done,
    Error,
    Extra,
    Part,
    PartEnd,
    PartStart,
    ReasoningDelta,
    RefusalDelta,
    StreamEvent,
    StreamItem,
    StreamStart,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    Usage,
    event_from_json,
    event_to_json,
)
from ._model.partial_json import PartialJson
from ._model.reply import Reply
from ._model.tool_call import ApprovalRequest, ToolCall, ToolResult
from ._read.dialect import DialectFunction

if TYPE_CHECKING:
    from ._on_demand import File, History, Redactor, UiEncoder, UiRequest
else:

    def __getattr__(name: str) -> type:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _on_demand

        return getattr(_on_demand, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "ApprovalRequest",
    "ContentDelta",
    "DecoderOptions",
    "DialectFunction",
    "Done",
    "Error",
    "Extra",
    "File",
    "History",
    "LlmDecoder",
    "LlmEncoder",
    "Part",
    "PartEnd",
    "PartStart",
    "PartialJson",
    "ReasoningDelta",
    "Redactor",
    "RefusalDelta",
    "Reply",
    "StreamEvent",
    "StreamItem",
    "StreamStart",
    "ToolCall",
    "ToolCallDelta",
    "ToolCallEnd",
    "ToolCallStart",
    "ToolResult",
    "UiEncoder",
    "UiRequest",
    "Usage",
    "event_from_json",
    "event_to_json",
    "parse_chat_chunk",
    "sse_event_stream_from_buffer",
]
