"""Reading `useChat`'s request."""

from typing import Any, Literal

import msgspec

from ..._model.file import File
from ..._model.items import Part
from ..._model.json import JsonObject
from ..._model.saved import Entry, Outcome, Result, SavedReply, UserMessage, last_reply
from ..._model.tool_call import ToolCall
from ..._write.frames import new_id
from ..._write.page import reading
from ..._write.page.metadata import restored
from ..._write.page.reading import CallId, Id, Objects, Reading, Text, Url, json_copy, parse
from ..._write.page.view import NOT_COMPLETE, WITHDRAWN
from ..._write.page.writer import reply_ids


class _Body(msgspec.Struct):
    id: Id
    messages: Objects


class _Message(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant"]
    parts: Objects
    id: Id | None = None


class _Text(msgspec.Struct, rename="camel"):
    text: Text
    state: str | None = None
    provider_metadata: JsonObject | None = None


class _File(msgspec.Struct, rename="camel"):
    media_type: Id
    url: Url
    filename: Text | None = None


class _Approval(msgspec.Struct):
    approved: bool | None = None
    reason: Text | None = None


class _Tool(msgspec.Struct, rename="camel"):
    type: Id
    tool_call_id: CallId
    state: str
    tool_name: Id | None = None
    input: Any = None
    raw_input: Any = None
    output: Any = None
    error_text: Text = ""
    preliminary: bool | None = None
    approval: _Approval | None = None
    call_provider_metadata: JsonObject | None = None


def read_vercel(body: Any, only_the_end: bool) -> Reading:
    request, entries = parse(body, _Body), list[Entry]()

    def read_message(value: JsonObject) -> None:
        message = parse(value, _Message)
        if message.role == "user":
            entries.append(user := UserMessage([], message.id))
            reading.read_each("parts", message.parts, lambda part: _add_users(part, user.content))
        elif message.role == "assistant":
            steps = _Steps(message.id or new_id("msg_"))
            reading.read_each("parts", message.parts, steps.add)
            entries.extend(map(reading.finished, steps.replies))

    first = max(len(request.messages) - 1, 0) if only_the_end else 0
    reading.read_each("messages", request.messages, reading.cleaned(read_message), first)
    last = last_reply(entries)
    answers = {outcome.id or "": outcome for outcome in last.outcomes} if last else {}
    return Reading(request.id, None, [], entries, answers)


def _add_users(part: JsonObject, content: list[str | File]) -> None:
    if (kind := _type_of(part)) == "text":
        content.append(parse(part, _Text).text)
    elif kind == "file":
        file = parse(part, _File)
        content.append(reading.file_at(file.url, file.media_type, file.filename))


class _Steps:
    def __init__(self, message_id: str) -> None:
        self._ids = reply_ids(message_id)
        self.replies = [SavedReply([], [], True, next(self._ids))]

    def add(self, value: JsonObject) -> None:
        kind, reply = _type_of(value), self.replies[-1]
        if kind == "text" or kind == "reasoning":
            text = parse(value, _Text)
            part = Part("text" if kind == "text" else "reasoning", text.text)
            reply.parts.append(restored(part, text.provider_metadata, len(reply.parts)))
            reply.done &= text.state != "streaming"
        elif kind == "step-start" and reply.parts:
            self.replies.append(SavedReply([], [], True, next(self._ids)))
        elif kind.startswith("tool-") or kind == "dynamic-tool":
            tool = parse(value, _Tool)
            reply.parts.append(
                restored(Part("call", "", _call(tool)), tool.call_provider_metadata, 0)
            )
            reply.outcomes.append(_outcome(tool))
            reply.done &= tool.state != "input-streaming"
        elif kind.startswith(("data-", "source-")):
            reply.shown.append((len(reply.parts), json_copy(value, "data")))


def _type_of(part: JsonObject) -> str:
    if not isinstance(kind := part.get("type"), str):
        raise ValueError('a part needs a "type"')
    return kind


def _call(tool: _Tool) -> ToolCall:
    id, name = tool.tool_call_id, tool.tool_name or tool.type[len("tool-") :]
    was_refused = tool.error_text in (NOT_COMPLETE, WITHDRAWN) or (
        tool.input is None and tool.raw_input
    )
    is_complete = tool.state != "input-streaming" and not was_refused
    value = tool.raw_input if tool.input is None else tool.input
    text = reading.json_text({} if value is None else value, "input")
    if isinstance(value, str):
        return ToolCall(id, name, value, is_complete, custom=is_complete)
    return ToolCall(id, name, text, is_complete)


def _outcome(tool: _Tool) -> Outcome:
    outcome = Outcome(tool.tool_call_id)
    if tool.state == "output-available" and not tool.preliminary:
        outcome.result = Result(json_copy(tool.output, "output"))
    elif tool.state == "output-error":
        outcome.result = Result(tool.error_text, failed=True)
    if tool.state == "approval-requested":
        outcome.approval = "asked"
    elif approval := tool.approval or (_Approval(False) if tool.state == "output-denied" else None):
        is_denied = tool.state == "output-denied" or (not approval.approved and not outcome.result)
        outcome.approval = "denied" if is_denied else "granted" if approval.approved else "asked"
        outcome.reason = approval.reason
    if tool.state == "output-denied":
        outcome.result = reading.denial(outcome)
    return outcome
