"""A script's steps as a provider's bytes."""

import enum
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ..llm import (
    ContentDelta,
    Done,
    Error,
    LlmEncoder,
    StreamItem,
    StreamStart,
    ToolCall,
    ToolCallEnd,
    ToolCallStart,
)
from ..llm._model.json import load_object
from ..llm._write.frames import new_id, to_json


class _Cut(enum.Enum):
    """The step at which a reply is cut off."""

    CUT = "CUT"


CUT = _Cut.CUT
"""The step at which a reply is cut off."""
Step = str | StreamItem | ToolCall | bytes | _Cut


def fake_reply(*steps: Step, dialect: str = "openai-chat") -> bytes:
    """A streamed reply's bytes. The start and a fitting `Done` are added.

    A step is a text, any item, a `ToolCall`, `bytes` that are sent as they are, or `CUT`. A call
    may have broken JSON, except for Gemini, whose format cannot carry that.
    """
    script = Script(steps, dialect, sends_text=dialect != "gemini")
    if pauses := [step for step in script.steps if isinstance(step, int | float)]:
        raise TypeError(f"only a FakeServer can pause, so {pauses[0]!r} is no step here")
    return b"".join(piece for piece in script.stream() if isinstance(piece, bytes))


class Script:
    """An encoder refuses a broken call. So it is given a sound one, which is swapped afterwards."""

    def __init__(self, steps: Sequence[Step | float], dialect: str, sends_text: bool) -> None:
        self.encoder, self._sends_text = LlmEncoder(dialect), sends_text
        self._swaps: dict[bytes, bytes] = {}
        self.steps: list[Any] = []
        for step in steps:
            self.steps.append(self._as_item(step))
            if step is CUT:
                break
        first = next((step for step in self.steps if not isinstance(step, int | float)), None)
        self.refusal = first if isinstance(first, Error) else None
        if not isinstance(first, StreamStart | Error):
            self.steps.insert(0, StreamStart(None, "fake"))
        if not any(step is CUT or isinstance(step, Done | Error) for step in self.steps):
            self.steps.append(Done("stop"))

    def stream(self) -> Iterator[bytes | float | _Cut]:
        for step in self.steps:
            yield self._swapped(self.encoder.encode(step)) if isinstance(step, StreamItem) else step

    def whole(self) -> bytes:
        return self._swapped(
            self.encoder.whole(it for it in self.steps if isinstance(it, StreamItem))
        )

    def _as_item(self, step: object) -> object:
        if isinstance(step, str):
            return ContentDelta(step)
        if isinstance(step, ToolCall):
            indexes = (it.index for it in self.steps if isinstance(it, ToolCallStart | ToolCallEnd))
            index = 1 + max(indexes, default=-1)
            return ToolCallEnd(index, self._sound(step))
        if not isinstance(step, StreamItem | bytes | int | float | _Cut):
            raise TypeError(f"a {type(step).__name__} is no step of a reply")
        return step

    def _sound(self, call: ToolCall) -> ToolCall:
        if self._sends_text and not call.custom:
            stand_in = f'{{"{new_id("")}":0}}'
            self._swaps[to_json(stand_in)] = to_json(call.arguments)
            return replace(call, arguments=stand_in, complete=True)
        if not call.custom and load_object(call.arguments or "{}") is None:
            raise ValueError(f"the arguments of {call.name!r} are no object, as they must be here")
        return replace(call, complete=True)

    def _swapped(self, data: bytes) -> bytes:
        for stand_in, text in self._swaps.items():
            data = data.replace(stand_in, text)
        return data
