"""Writing Responses events. Each item is restated when it is done, and again at the end."""

import time
from dataclasses import dataclass, field
from typing import Any

from ..._events import ContentDelta, Error, ReasoningDelta, RefusalDelta, TextDelta, Usage
from ..._json import JsonObject, sent
from ..._parts.usage import count
from ..._writing.base import Closing, Reason, Writer, new_id, status_of, typed_frame
from ..._writing.call import OutgoingCall
from .items import CHANNELS

_NAMES = {
    ContentDelta: "output_text",
    ReasoningDelta: "reasoning_summary_text",
    RefusalDelta: "refusal",
}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


@dataclass(slots=True)
class _Open:
    """An item that is being streamed. A message or reasoning has one part."""

    name: str  # of its delta and done events
    key: str  # the field with its text
    item: JsonObject
    where: JsonObject  # what each of its events has
    pieces: list[str] = field(default_factory=list)


class ResponsesWriter(Writer):
    calls = "side by side"
    id_prefix = "resp_"
    has_free_input = True

    def __init__(self) -> None:
        self._sequence_number = -1
        self._response: JsonObject = {}
        self._output: list[JsonObject] = []
        self._text: _Open | None = None
        self._calls: dict[OutgoingCall, _Open] = {}

    def start(self, id: str, model: str) -> bytes:
        self._response = {
            **{"id": id, "object": "response", "created_at": int(time.time()), "model": model},
            **{"error": None, "incomplete_details": None, "output": self._output, "usage": None},
            # The type demands these, though only the request could tell them.
            **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
        }
        response = self._response | {"status": "in_progress"}
        return self._event("created", response=response) + self._event(
            "in_progress", response=response
        )

    def text(self, kind: TextDelta, text: str) -> bytes:
        opening = b""
        if not self._text or self._text.name != _NAMES[kind]:
            opening = self._close_text("completed") + self._open_text(_NAMES[kind])
        assert self._text
        return opening + self._delta(self._text, text)

    def open_call(self, call: OutgoingCall) -> bytes:
        kind, key = ("custom_tool_call", "input") if call.custom else ("function_call", "arguments")
        fields = sent(call_id=call.id, name=call.name, namespace=call.namespace)
        closing = self._close_text("completed")
        item = {"id": new_id("ctc_" if call.custom else "fc_"), "type": kind, **fields, key: ""}
        self._calls[call], added = self._add(f"{kind}_{key}", key, item)
        return closing + added

    def arguments(self, call: OutgoingCall, text: str) -> bytes:
        return self._delta(self._calls[call], text)

    def close_call(self, call: OutgoingCall, how: Closing) -> bytes:
        done = self._calls.pop(call)
        text = done.item[done.key] = "".join(done.pieces)
        if how == "failed":  # never done, at which a client might run it
            done.item["status"] = "incomplete"
            return b""
        if how == "cut":
            return self._item_done(done, "incomplete")
        name = {} if call.custom else {"name": call.name}
        restated = self._event(f"{done.name}.done", **done.where, **name, **{done.key: text})
        return restated + self._item_done(done, "completed")

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        if why := _INCOMPLETE.get(reason):
            return self._end("incomplete", usage, incomplete_details={"reason": why})
        return self._end("completed", usage)

    def fail(self, error: Error) -> bytes:
        opening = b"" if self._response else self.start(new_id(self.id_prefix), "")
        is_limit = status_of(error) == 429 or error.code == "rate_limit_exceeded"
        fields = {
            "code": "rate_limit_exceeded" if is_limit else "server_error",
            "message": error.message,
        }
        return opening + self._end("failed", error.usage, error=fields)

    def _end(self, status: str, usage: Usage | None, **fields: Any) -> bytes:
        closing = self._close_text("completed" if status == "completed" else "incomplete")
        response = self._response | {"status": status, "usage": usage and _usage(usage), **fields}
        return closing + self._event(status, response=response)

    def _open_text(self, name: str) -> bytes:
        channel = CHANNELS[name]
        item: JsonObject = {"id": new_id("rs_"), "type": channel.item, channel.parts: []}
        if channel.item == "message":
            item |= {"id": new_id("msg_"), "role": "assistant"}
        self._text, added = self._add(name, channel.key, item)
        self._text.where[f"{channel.parts}_index"] = 0
        return added + self._part_event(self._text, "added", "")

    def _close_text(self, status: str) -> bytes:
        done, self._text = self._text, None
        if done is None:
            return b""
        text = "".join(done.pieces)
        frames = self._event(f"{done.name}.done", **_about(done), **{done.key: text})
        frames += self._part_event(done, "done", text)
        done.item[CHANNELS[done.name].parts] = [_part(done, text)]
        return frames + self._item_done(done, status)

    def _add(self, name: str, key: str, item: JsonObject) -> tuple[_Open, bytes]:
        item["status"] = "in_progress"
        index = len(self._output)
        self._output.append(item)
        added = self._event("output_item.added", output_index=index, item=item)
        return _Open(name, key, item, {"item_id": item["id"], "output_index": index}), added

    def _delta(self, target: _Open, text: str) -> bytes:
        target.pieces.append(text)
        return self._event(f"{target.name}.delta", **_about(target), delta=text)

    def _part_event(self, target: _Open, step: str, text: str) -> bytes:
        kind = "reasoning_summary_part" if target.item["type"] == "reasoning" else "content_part"
        return self._event(f"{kind}.{step}", **target.where, part=_part(target, text))

    def _item_done(self, done: _Open, status: str) -> bytes:
        done.item["status"] = status
        return self._event(
            "output_item.done", output_index=done.where["output_index"], item=done.item
        )

    def _event(self, kind: str, /, **fields: Any) -> bytes:
        self._sequence_number += 1
        return typed_frame(f"response.{kind}", sequence_number=self._sequence_number, **fields)


def _about(target: _Open) -> JsonObject:
    return target.where | {"logprobs": []} if target.name == "output_text" else target.where


def _part(target: _Open, text: str) -> JsonObject:
    part = {"type": CHANNELS[target.name].part, target.key: text}
    return part | {"annotations": [], "logprobs": []} if target.name == "output_text" else part


def _usage(usage: Usage) -> JsonObject:
    inputs, outputs = usage.input_tokens or 0, usage.output_tokens or 0
    written = count(
        usage.raw,
        "input_tokens_details.cache_write_tokens",
        "cache_creation_input_tokens",
        "cacheWriteInputTokens",
    )
    cache = {"cached_tokens": usage.cached_tokens or 0, "cache_write_tokens": written or 0}
    return {
        "input_tokens": inputs,
        "input_tokens_details": cache,
        "output_tokens": outputs,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
        "total_tokens": inputs + outputs,
    }
