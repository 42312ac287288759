"""Reading a `RunAgentInput`. Only a result or the user's next message marks a reply's end."""

import mimetypes
from typing import Any

import msgspec

from ..._model.file import File
from ..._model.items import Part
from ..._model.json import JsonObject, as_object, as_text
from ..._model.judge import Judge
from ..._model.saved import Entry, Outcome, Result, SavedReply, UserMessage
from ..._model.tool_call import ToolCall
from ..._write.page import reading
from ..._write.page.metadata import restored
from ..._write.page.reading import CallId, Id, Objects, Reading, Text, Url, parse


class _Body(msgspec.Struct, rename="camel"):
    thread_id: Id
    run_id: Id
    messages: Objects
    tools: Objects | None = None
    resume: Objects | None = None


class _Function(msgspec.Struct):
    name: Id
    arguments: Text


class _Signed(msgspec.Struct, rename="camel", kw_only=True):
    id: CallId
    metadata: JsonObject | None = None
    encrypted_value: Text | None = None


class _Call(_Signed):
    function: _Function


class _Message(_Signed):
    content: Text | Objects | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: CallId | None = None
    error: Text | None = None


class _Source(msgspec.Struct, rename="camel"):
    type: str
    value: Url
    mime_type: Id | None = None


class _Media(msgspec.Struct):
    source: _Source
    metadata: Any = None


class _Text(msgspec.Struct):
    text: Text


class _Resume(msgspec.Struct, rename="camel"):
    interrupt_id: CallId
    status: str
    payload: Any = None


def read_ag_ui(body: Any, only_the_end: bool) -> Reading:
    request, reader = parse(body, _Body), _Reader()
    first = _start_of_the_end(request.messages) if only_the_end else 0
    reading.read_each("messages", request.messages, reading.cleaned(reader.add), first)
    reading.read_each("resume", request.resume or [], reading.cleaned(reader.resume))
    entries = [reading.finished(it) if isinstance(it, SavedReply) else it for it in reader.entries]
    tools = reading.json_copy(request.tools or [], "tools")
    return Reading(request.thread_id, request.run_id, tools, entries, reader.answers)


def _start_of_the_end(messages: list[JsonObject]) -> int:
    """The end is the last message, or the results that the messages end in."""
    first = max(len(messages) - 1, 0)
    while first and messages[first - 1].get("role") == messages[first].get("role") == "tool":
        first -= 1
    return first


class _Reader:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.answers: dict[str, Outcome] = {}
        self._reply: SavedReply | None = None  # that the next message continues

    def add(self, value: JsonObject) -> None:
        if not isinstance(role := value.get("role"), str):
            raise ValueError('a message needs a "role"')
        if role in ("assistant", "reasoning"):
            self._add_to_reply(parse(value, _Message), is_thought=role == "reasoning")
        elif role in ("user", "tool"):
            self._reply, message = None, parse(value, _Message)
            if message.content is None or (role == "tool" and not message.tool_call_id):
                raise ValueError('it needs its "content", and a result its "toolCallId"')
            if role == "user":
                self.entries.append(UserMessage(_content(message.content), message.id))
            else:
                self._answer(message.tool_call_id or "").result = _result(message)

    def resume(self, value: JsonObject) -> None:
        entry = parse(value, _Resume)
        outcome, payload = self._answer(entry.interrupt_id), as_object(entry.payload)
        is_granted = entry.status == "resolved" and payload.get("approved") is True
        outcome.approval = "granted" if is_granted else "denied"
        outcome.reason = as_text(payload.get("reason"))[:10_000] or None

    def _answer(self, id: str) -> Outcome:
        return self.answers.setdefault(id, Outcome(id))

    def _add_to_reply(self, message: _Message, is_thought: bool) -> None:
        if not (reply := self._reply):
            self.entries.append(reply := SavedReply([], [], True, message.id))
        if isinstance(message.content, list):
            raise ValueError('its "content" must be a string')
        if message.content or message.encrypted_value or is_thought:
            part = Part("reasoning" if is_thought else "text", message.content or "")
            reply.parts.append(_restored(part, message, len(reply.parts)))
        for call in message.tool_calls or ():
            reply.parts.append(_restored(Part("call", "", _call(call)), call, 0))
            self.answers.pop(call.id, None)  # some servers use an id again
            reply.outcomes.append(self._answer(call.id))
        self._reply = reply


def _restored(part: Part, signed: _Signed, number: int) -> Part:
    return restored(part, signed.metadata, number, signed.encrypted_value or "")


def _call(call: _Call) -> ToolCall:
    judge = Judge((call.metadata or {}).get("freeText") is True, call.function.arguments)
    name = call.function.name
    return ToolCall(call.id, name, judge.text, judge.may_be_complete, None, judge.custom)


def _result(message: _Message) -> Result:
    text = "".join(piece for piece in _content(message.content or "") if isinstance(piece, str))
    has_failed = bool(message.error or (message.metadata or {}).get("failed"))
    return Result(text or message.error or "", has_failed, message.id)


def _content(content: str | list[JsonObject]) -> list[str | File]:
    pieces: list[str | File] = []

    def add(part: JsonObject) -> None:
        if (kind := part.get("type")) == "text":
            pieces.append(parse(part, _Text).text)
        elif kind in ("image", "audio", "video", "document"):
            pieces.append(_file(kind, parse(part, _Media)))

    reading.read_each(
        "content", [{"type": "text", "text": content}] if isinstance(content, str) else content, add
    )
    return pieces


def _file(kind: str, media: _Media) -> File:
    source, name = media.source, as_text(as_object(media.metadata).get("filename"))[:1024] or None
    media_type = (
        source.mime_type
        or mimetypes.guess_type(source.value[:2000].partition("?")[0])[0]
        or f"{kind}/*"
    )
    url = f"data:;base64,{source.value}" if source.type == "data" else source.value
    return reading.file_at(url, media_type, name)
