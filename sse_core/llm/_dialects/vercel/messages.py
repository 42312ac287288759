"""A history as the messages that `useChat` built from its streams."""

import itertools
from collections.abc import Iterator

from ..._model.file import File, url_of
from ..._model.items import Part
from ..._model.json import JsonObject, sent, without
from ..._model.saved import Entry, SavedReply, UserMessage, replies_in
from ..._write.frames import frame, to_json
from ..._write.page.attachments import images_in
from ..._write.page.metadata import metadata_of
from ..._write.page.protocol import event
from ..._write.page.view import NOT_COMPLETE, Block, ShownCall, as_shown
from .write import is_safe, result_fields


def vercel_messages(entries: list[Entry]) -> list[JsonObject]:
    """The replies between two messages of the user are the steps of one message."""
    messages: list[JsonObject] = []
    for _, group in itertools.groupby(entries, type):
        run = list(group)
        messages += (_users(entry) for entry in run if isinstance(entry, UserMessage))
        if replies := replies_in(run):
            messages.append(_assistants(replies))
    return messages


def earlier_frames(replies: list[SavedReply]) -> bytes:
    """A message so far as a stream. It has no `tool-input-available`, at which a tool would run."""
    message = _assistants(replies)
    frames = [event("start", messageId=message["id"], messageMetadata=message.get("metadata"))]
    for part in message["parts"]:
        kind, id = part["type"], part.get("id", "earlier")
        if kind in ("text", "reasoning"):
            frames.append(
                event(f"{kind}-start", id=id, providerMetadata=part.get("providerMetadata"))
            )
            frames += event(f"{kind}-delta", id=id, delta=part["text"]), event(f"{kind}-end", id=id)
        elif "toolCallId" in part:
            frames += _call_frames(part)
        else:
            frames.append(event("start-step") if kind == "step-start" else frame(part))
    return b"".join(frames)


def _call_frames(part: JsonObject) -> Iterator[bytes]:
    call, state = {"toolCallId": part["toolCallId"]}, part["state"]
    name, metadata = part["type"].removeprefix("tool-"), part.get("callProviderMetadata")
    yield event("tool-input-start", **call, toolName=name, providerMetadata=metadata)
    yield event("tool-input-delta", **call, inputTextDelta=to_json(part["input"]).decode())
    if state in ("approval-requested", "output-denied"):
        yield event("tool-approval-request", **call, approvalId=part["approval"]["id"])
    if state.startswith("output-"):
        result: JsonObject = {key: part[key] for key in ("output", "errorText") if key in part}
        yield frame({"type": f"tool-{state}", **call, **result})


def _users(message: UserMessage) -> JsonObject:
    parts = [
        sent(type="file", mediaType=piece.media_type, filename=piece.name, url=url_of(piece))
        if isinstance(piece, File)
        else {"type": "text", "text": piece}
        for piece in message.content
    ]
    return {"id": message.id, "role": "user", "parts": parts}


def _assistants(replies: list[SavedReply]) -> JsonObject:
    message: JsonObject = {"id": replies[0].id, "role": "assistant"}
    parts: dict[object, JsonObject] = {}  # a data part replaces one of its type and id
    for number, part in enumerate(part for reply in replies for part in _step(reply)):
        if "messageMetadata" in part:
            message["metadata"] = part["messageMetadata"]
        else:
            parts[(repr(part.get("type")), repr(part["id"])) if "id" in part else number] = part
    return message | {"parts": list(parts.values())}


def _step(reply: SavedReply) -> list[JsonObject]:
    placed = [(n, part) for n, shown in enumerate(as_shown(reply)) for part in _parts_of(shown)]
    if placed or reply.done:
        placed.insert(0, (placed[0][0] if placed else 0, {"type": "step-start"}))
    return [part for _, part in sorted([*reply.shown, *placed], key=lambda each: each[0])]


def _parts_of(shown: Block | ShownCall | Part) -> list[JsonObject]:
    if isinstance(shown, ShownCall):
        return [_tool_part(shown)]
    if not isinstance(shown, Block):
        return images_in(shown)
    id = shown.id if shown.kind == "reasoning" else None
    metadata = metadata_of(shown.part, shown.signature)
    return [
        sent(type=shown.kind, id=id, text=shown.part.text, providerMetadata=metadata, state="done")
    ]


def _tool_part(shown: ShownCall) -> JsonObject:
    part: JsonObject = {"type": f"tool-{shown.call.name}", "toolCallId": shown.id}
    if shown.is_offered and is_safe(shown.input):
        metadata = shown.metadata(shown.signature)
        part |= sent(state="input-available", input=shown.input, callProviderMetadata=metadata)
    else:
        part |= {"state": "output-error", "input": shown.call.arguments, "errorText": NOT_COMPLETE}
    if approval := shown.outcome.approval:
        approved = None if approval == "asked" else approval == "granted"
        part["state"] = "approval-requested" if approved is None else "approval-responded"
        part["approval"] = sent(id=shown.id, approved=approved, reason=shown.outcome.reason)
    if result := shown.outcome.result:
        return without(part, "errorText") | result_fields(result, approval == "denied")
    return part
