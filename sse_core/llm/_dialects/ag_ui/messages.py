"""A history as the messages that AG-UI's client built from its streams."""

from ..._model.file import File, in_base64, type_of
from ..._model.json import JsonObject, sent
from ..._model.saved import Entry, SavedReply, UserMessage
from ..._write.page.view import Block, ShownCall, as_shown
from .write import block_metadata, call_metadata, tool_message


def ag_ui_messages(entries: list[Entry]) -> list[JsonObject]:
    messages: list[JsonObject] = []
    for entry in entries:
        messages += [_users(entry)] if isinstance(entry, UserMessage) else _reply(entry)
    return messages


def _users(message: UserMessage) -> JsonObject:
    is_one_text = len(message.content) == 1 and isinstance(message.content[0], str)
    content = message.content[0] if is_one_text else list(map(_users_part, message.content))
    return {"id": message.id, "role": "user", "content": content}


def _users_part(piece: str | File) -> JsonObject:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    kind = type_of(piece).partition("/")[0]
    source = {"type": "url" if piece.url else "data", "value": piece.url or in_base64(piece)}
    return sent(
        type=kind if kind in ("image", "audio", "video") else "document",
        source=source | {"mimeType": piece.media_type},
        metadata={"filename": piece.name} if piece.name else None,
    )


def _reply(reply: SavedReply) -> list[JsonObject]:
    shown = as_shown(reply)
    messages = {block.id: _message(block) for block in shown if isinstance(block, Block)}
    calls = [
        it for it in shown if isinstance(it, ShownCall) and (it.is_offered or it.outcome.result)
    ]
    for call in calls:
        parent = messages.setdefault(call.parent, {"id": call.parent, "role": "assistant"})
        function = {"name": call.call.name, "arguments": call.arguments}
        more = sent(
            metadata=call_metadata(call), encryptedValue=call.signature and call.signature.data
        )
        parent.setdefault("toolCalls", []).append(
            {"id": call.id, "type": "function", "function": function} | more
        )
    results = (tool_message(call, call.outcome.result) for call in calls if call.outcome.result)
    return [*messages.values(), *results]


def _message(block: Block) -> JsonObject:
    return sent(
        id=block.id,
        role="assistant" if block.kind == "text" else "reasoning",
        content=block.part.text,
        metadata=block_metadata(block),
        encryptedValue=block.signature and block.signature.data,
    )
