"""One chat payload, read without the stream around it."""

from ._builder import EventBuilder
from ._decoder import DONE_MARKER
from ._events import Done, StreamEvent, ToolCallDelta, ToolCallStart
from ._json import conform, load_object, settled
from ._provider_errors import find_error
from ._surrogates import may_hold_surrogates
from ._tool_calls import Call, ToolCalls
from .dialects._openai_chat import Chunk, OpenAiChat


def parse_chat_chunk(data: str | bytes) -> list[StreamEvent]:
    """Return the events in one chat-completions payload: the data of one SSE message.

    Keeps no state. A role gives `StreamStart`, a finish reason or `[DONE]` gives `Done`, tool
    calls keep the wire's index, and an empty or invalid payload gives `[]`. To read a whole
    stream, use `LlmDecoder`, whose rules need the payloads before and after.
    """
    text = data if isinstance(data, str) else str(data, "utf-8", "replace")
    if text.strip() == DONE_MARKER:
        return [Done()]
    payload = load_object(text) or {}
    if may_hold_surrogates(text):
        payload = settled(payload)  # no other chunk will bring a missing half
    out = _LoneBuilder()
    dialect = OpenAiChat(out, keep_output=False)
    known = dialect.read(conform(Chunk, payload), None)
    if (not known or payload.get("error")) and not out.finished and (error := find_error(payload)):
        dialect.fail(error)
    elif out.has_finish_reason and not out.finished:
        dialect.done()
    return list(out.events)


class _LoneBuilder(EventBuilder):
    """Only a role starts the reply, and a tool call goes out as it came."""

    def __init__(self) -> None:
        super().__init__()
        self.emit = self._send
        self.has_finish_reason = False

    def calls(self, choice: int = 0) -> ToolCalls:
        return self._calls.setdefault(choice, _WireCalls(self.emit, choice))

    def finish_choice(self, choice: int, reason: str, raw_reason: str) -> None:
        super().finish_choice(choice, reason, raw_reason)
        self.has_finish_reason = True
        self.started = True  # so that Done brings no StreamStart with it


class _WireCalls(ToolCalls):
    def add_fragment(self, key: int | None, id: str, name: str, arguments: str) -> Call:
        if key is None:
            key = self.started if name else max(self.started - 1, 0)
        if name:
            self.started += 1
            self._emit(ToolCallStart(key, id or None, name, self._choice))
        if arguments:
            self._emit(ToolCallDelta(key, arguments, self._choice))
        return Call(id, name)
