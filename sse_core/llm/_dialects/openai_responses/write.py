"""Writing Responses events. Each item is restated when it is done, and again at the end.

Parts that were read in this format say which item they belong to. Of any others, neighbours of one
kind become the parts of one item.
"""

import time
from typing import Any

from ..._model.items import KINDS, AnyText, Error, PartKind, Usage
from ..._model.json import JsonObject, as_objects, sent, without
from ..._model.signatures import OPENAI
from ..._write.frames import new_id, typed_frame
from ..._write.provider import (
    Closing,
    ProviderFormat,
    Reason,
    cache_writes,
    id_of,
    marked,
    word_among,
)
from ..._write.writer import OutgoingCall, OutgoingPart
from ..openai_chat.errors import body_for, code_for, type_for
from .items import CHANNELS, OF_THE_PART

_NAMES = {"text": "output_text", "reasoning": "reasoning_summary_text", "refusal": "refusal"}
_INCOMPLETE = {
    "length": ("max_output_tokens", "max_messages", "steered", "reasoning_deadline_exceeded"),
    "content_filter": ("content_filter",),
}
_ONLY_WHEN_DONE = {"status", "encrypted_content", "content", "summary"}


class _Item:
    def __init__(self, fields: JsonObject, index: int, is_own: bool = False) -> None:
        self.fields, self.index, self.is_own = fields, index, is_own
        self.where = {"item_id": fields.get("id"), "output_index": index}  # as its events have it
        self.texts: dict[object, _Text] = {}
        self.is_done = False


class _Text:
    """One part of an item, or a call's arguments. `name` is that of its events."""

    def __init__(self, item: _Item, name: str, part: JsonObject, **number: int) -> None:
        self.item, self.name, self.part = item, name, part
        self.where = item.where | number
        self.about = self.where | {"logprobs": []} if name == "output_text" else self.where
        self.pieces: list[str] = []
        self.is_done = False


class ResponsesWriter(ProviderFormat):
    calls = "side by side"
    dialect = "openai-responses"
    id_prefix = "resp_"
    marks_cut_calls = True

    def __init__(self) -> None:
        super().__init__()
        self._sequence_number = -1
        self._response: JsonObject = {}
        self._output: list[JsonObject] = []
        self._own: dict[str, _Item] = {}  # by the index that they were read with
        self._run: _Item | None = None  # the open item that is of our making
        self._text: _Text | None = None  # that the next delta of its kind continues
        self._kind: type | None = None
        self._calls: dict[OutgoingCall, _Text] = {}

    def start(self, id: str, model: str) -> bytes:
        self._response = {
            **{"id": id, "object": "response", "created_at": int(time.time()), "model": model},
            **{"error": None, "incomplete_details": None, "output": self._output, "usage": None},
            # The type demands these, though only the request could tell them.
            **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
        }
        response = self._response | {"status": "in_progress"}
        return b"".join(self._event(step, response=response) for step in ("created", "in_progress"))

    def open_part(self, part: OutgoingPart) -> bytes:
        self.part, self._text = part, None
        return b""

    def text(self, delta: AnyText) -> bytes:
        kind, text = type(delta), delta.text
        opening = b""
        if not self._text or self._text.is_done or self._kind is not kind:
            self._kind = kind
            self._text, opening = self._open_text(KINDS[kind])
        return opening + self._delta(self._text, text)

    def close_part(self, part: OutgoingPart) -> bytes:
        self.part = self._text = None
        if "output_index" in (native := self.own(part)):
            return self._restate(part.kind, native)
        if not ((signature := part.signature) and signature.format == OPENAI and signature.id):
            return b""
        fields = {
            "id": signature.id,
            "type": "reasoning",
            "summary": [],
            "encrypted_content": signature.data,
        }
        return self.block(OutgoingPart("other", self.dialect, fields))

    def block(self, block: OutgoingPart) -> bytes:
        item, added = self._add(block.native, is_own=True)
        return added + self._item_done(item)

    def takes_free_text(self, call: OutgoingCall) -> bool:
        return True

    def problem_with(self, call: OutgoingCall) -> str | None:
        return None

    def open_call(self, call: OutgoingCall) -> bytes:
        kind, key = (
            ("custom_tool_call", "input") if call.judge.custom else ("function_call", "arguments")
        )
        fields = {
            "id": new_id("ctc_" if call.judge.custom else "fc_"),
            **self.own(call),
            "type": kind,
        }
        fields |= sent(call_id=id_of(call), name=call.name, namespace=call.namespace)
        item, added = self._add(fields | {key: "", "status": "in_progress"})
        self._calls[call] = _Text(item, f"{kind}_{key}", item.fields)
        return added

    def arguments(self, call: OutgoingCall, text: str) -> bytes:
        return self._delta(self._calls[call], text)

    def close_call(self, call: OutgoingCall, how: Closing) -> bytes:
        done = self._calls[call]
        stated = {"input" if call.judge.custom else "arguments": "".join(done.pieces)}
        done.pieces.clear()
        done.part |= stated | {"status": "completed" if how == "complete" else "incomplete"}
        if how == "failed":  # never done, at which a client might run it
            return b""
        name = {} if call.judge.custom else {"name": call.name}
        restated = (
            b""
            if how == "cut"
            else self._event(f"{done.name}.done", **done.where, **name, **stated)
        )
        return restated + self._item_done(done.item)

    def amend_call(self, call: OutgoingCall, news: JsonObject) -> bytes:
        """For the final response. The status stays ours, since it says whether the call may run."""
        self._calls[call].part |= without(news, "status", "id")
        return b""

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        if words := _INCOMPLETE.get(reason):
            details = {"reason": word_among(words, word)}
            return self._end("incomplete", usage, incomplete_details=details)
        return self._end("completed", usage)

    def fail(self, error: Error) -> bytes:
        opening = b"" if self._response else self.start(new_id(self.id_prefix), "")
        usual = "server_error" if type_for(error) == "server_error" else "invalid_prompt"
        fields = {"code": code_for(error) or usual, "message": error.message}
        return opening + self._end("failed", error.usage, error=marked(fields, error))

    def error_body(self, error: Error) -> JsonObject:
        return body_for(error)

    def whole(self, payloads: list[JsonObject]) -> JsonObject:
        return dict(payloads[-1]["response"])

    def _end(self, status: str, usage: Usage | None, **fields: Any) -> bytes:
        left = "completed" if status == "completed" else "incomplete"
        closing = b"".join(self._close(item, left) for item in (*self._own.values(), self._run))
        response = self._response | {"status": status, "usage": usage and _usage(usage), **fields}
        return closing + self._event(status, response=response)

    def _open_text(self, kind: PartKind) -> tuple[_Text, bytes]:
        native = self.own(self.part) if self.part and self.part.kind == kind else {}
        item, frames = self._item_for(kind, native)
        address = _address(native) if item.is_own else len(item.texts)
        if (text := item.texts.get(address)) and not text.is_done:  # another part had cut it in two
            return text, frames
        is_raw = kind == "reasoning" and item.is_own and "content_index" in native
        name = "reasoning_text" if is_raw else _NAMES[kind]
        channel = CHANNELS[name]
        frames += self._close_texts(item)
        part: JsonObject = {"type": channel.part, channel.key: ""}
        part |= {"annotations": [], "logprobs": []} if kind == "text" else {}
        parts = item.fields[channel.parts] = item.fields.get(channel.parts) or []
        item.texts.pop(address, None)  # so that the open one is the last
        text = item.texts[address] = _Text(
            item, name, part, **{f"{channel.parts}_index": len(parts)}
        )
        parts.append(part)
        return text, frames + self._part_event(text, "added")

    def _item_for(self, kind: PartKind, native: JsonObject) -> tuple[_Item, bytes]:
        """The open item for a text of this kind, and the frames that it took to add it."""
        key = repr(native["output_index"]) if "output_index" in native else None
        item = self._own.get(key) if key else self._run
        is_thought = kind == "reasoning"
        if item and not item.is_done and (key or self._joins(item, is_thought)):
            return item, b""
        fields: JsonObject = {"id": new_id("rs_"), "type": "reasoning", "summary": []}
        if not is_thought:
            fields = {"id": new_id("msg_"), "type": "message", "content": [], "role": "assistant"}
        if not (key and is_thought):  # the API refuses a reasoning item that comes back with one
            fields["status"] = "in_progress"
        if key and not item:  # one that is done cannot have its id again
            fields |= without(native, *OF_THE_PART, *_ONLY_WHEN_DONE)
        item, frames = self._add(fields, is_own=bool(key))
        if key:
            self._own[key] = item
        else:
            self._run = item
        return item, frames

    def _joins(self, item: _Item, is_thought: bool) -> bool:
        """With plain events, a change of kind is a new item."""
        return self.part is not None and is_thought == (item.fields["type"] == "reasoning")

    def _restate(self, kind: PartKind, native: JsonObject) -> bytes:
        """A part's native fields, into its item. If that is done, the final response has them."""
        item, frames = self._own.get(repr(native["output_index"])), b""
        if item is None:
            if "id" not in native:  # a late word on an item that was dropped
                return b""
            item, frames = self._item_for(kind, native)
        if (text := item.texts.get(_address(native))) and "annotations" in text.part:
            frames += self._annotate(text, as_objects(native.get("annotations")))
        for name, value in without(native, *OF_THE_PART).items():
            if name in ("content", "summary") and (parts := item.fields.get(name)):
                parts += (part for part in as_objects(value) if part not in parts)
            else:
                item.fields[name] = value[:] if isinstance(value, list) else value
        is_last = not _ONLY_WHEN_DONE.isdisjoint(native) and native.get("status") != "in_progress"
        return frames + self._close(item, "completed") if is_last else frames

    def _annotate(self, text: _Text, annotations: list[JsonObject]) -> bytes:
        known = len(text.part["annotations"])
        text.part["annotations"] = annotations or text.part["annotations"]
        return b"".join(
            self._event(
                "output_text.annotation.added", **text.where, annotation_index=n, annotation=note
            )
            for n, note in enumerate(() if text.is_done else annotations[known:], known)
        )

    def _close_texts(self, item: _Item) -> bytes:
        """Only its last one can be open."""
        text = next(reversed(item.texts.values()), None)
        if text is None or text.is_done:
            return b""
        stated = {CHANNELS[text.name].key: "".join(text.pieces)}
        text.part |= stated
        text.is_done, text.pieces = True, []
        return self._event(f"{text.name}.done", **text.about, **stated) + self._part_event(
            text, "done"
        )

    def _close(self, item: _Item | None, status: str) -> bytes:
        if item is None or item.is_done:
            return b""
        if item.fields.get("status") == "in_progress":
            item.fields["status"] = status
        return self._close_texts(item) + self._item_done(item)

    def _add(self, fields: JsonObject, is_own: bool = False) -> tuple[_Item, bytes]:
        closing = self._close(self._run, "completed")
        item = _Item(fields, len(self._output), is_own)
        self._output.append(fields)
        return item, closing + self._event(
            "output_item.added", output_index=item.index, item=fields
        )

    def _delta(self, text: _Text, piece: str) -> bytes:
        text.pieces.append(piece)
        return self._event(f"{text.name}.delta", **text.about, delta=piece)

    def _part_event(self, text: _Text, step: str) -> bytes:
        kind = "reasoning_summary_part" if "summary_index" in text.where else "content_part"
        return self._event(f"{kind}.{step}", **text.where, part=text.part)

    def _item_done(self, item: _Item) -> bytes:
        """Copilot changes an item's id with each event, at which the openai SDK raises."""
        item.is_done = True
        fields = item.fields | sent(id=item.where["item_id"])
        return self._event("output_item.done", output_index=item.index, item=fields)

    def _event(self, kind: str, /, **fields: Any) -> bytes:
        self._sequence_number += 1
        return typed_frame(f"response.{kind}", sequence_number=self._sequence_number, **fields)


def _address(native: JsonObject) -> str:
    return repr((native.get("content_index"), native.get("summary_index")))


def _usage(usage: Usage) -> JsonObject:
    inputs, outputs = usage.input_tokens or 0, usage.output_tokens or 0
    cache = {
        "cached_tokens": usage.cached_tokens or 0,
        "cache_write_tokens": cache_writes(usage) or 0,
    }
    return {
        "input_tokens": inputs,
        "input_tokens_details": cache,
        "output_tokens": outputs,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
        "total_tokens": inputs + outputs,
    }
