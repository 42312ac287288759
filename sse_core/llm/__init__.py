"""A streamed LLM reply as typed events, without I/O: feed bytes to an `LlmDecoder`."""

from ._chat_chunk import parse_chat_chunk
from ._decoder import DecoderOptions, LlmDecoder, sse_event_stream_from_buffer
from ._dialects import DialectFunction
from ._encoder import LlmEncoder
from ._events import (
    ContentDelta,
    Done,
    Error,
    Extra,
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
from ._partial_json import PartialJson
from ._reply import Part, Reply
from ._tool_call import ToolCall

__all__ = [
    "ContentDelta",
    "DecoderOptions",
    "DialectFunction",
    "Done",
    "Error",
    "Extra",
    "LlmDecoder",
    "LlmEncoder",
    "Part",
    "PartEnd",
    "PartStart",
    "PartialJson",
    "ReasoningDelta",
    "RefusalDelta",
    "Reply",
    "StreamEvent",
    "StreamItem",
    "StreamStart",
    "ToolCall",
    "ToolCallDelta",
    "ToolCallEnd",
    "ToolCallStart",
    "Usage",
    "event_from_json",
    "event_to_json",
    "parse_chat_chunk",
    "sse_event_stream_from_buffer",
]
