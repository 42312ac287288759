"""A run's calls and their results."""

from collections import defaultdict

import msgspec

from ..._model.json import REFUSED
from ..._model.signatures import Signature, signature_of
from ..._model.tool_call import ToolCall
from ..frames import as_it_was, new_id
from ..writer import OutgoingCall
from .protocol import ShownCall, ToolResult, UiProtocol, arguments_of

_NOT_COMPLETE = "The call was cut off or damaged, and must not run."


class RunCalls:
    def __init__(self, protocol: UiProtocol) -> None:
        self.open: dict[OutgoingCall, ShownCall] = {}  # those of the reply that is under way
        self._protocol = protocol
        self._ids: set[str] = set()
        self._open_keys: dict[tuple[str, str | None], OutgoingCall] = {}  # by name and any id
        self._early_results: list[ToolResult] = []
        # By each key that a result may find them with. The last in a list is the likeliest.
        self._unanswered: defaultdict[object, list[ShownCall]] = defaultdict(list)
        self._latest: dict[object, ShownCall] = {}

    def start(self, call: OutgoingCall) -> bytes:
        id = call.id if call.id and call.id not in self._ids else new_id("call_")
        self._ids.add(id)
        self.open[call] = ShownCall(id, call.as_call(), call.as_part())
        self.note_id(call)
        return self._protocol.open_call(self.open[call])

    def note_id(self, call: OutgoingCall) -> None:
        self._open_keys |= {(call.name, call.id): call, (call.name, None): call}

    def end_reply(self, is_done: bool, signatures: dict[str, Signature]) -> bytes:
        """Offer or refuse each call, and write the results that have waited for that."""
        frames = [self._decide(call, is_done, signatures) for call in self.open]
        for call, shown in reversed(self.open.items()):
            for id in {call.id, None}:
                for key in (call.name, id, shown.call.arguments), (call.name, id):
                    self._unanswered[key].append(shown)
                    self._latest[key] = shown
        for key, call in self._open_keys.items():  # a late id may have replaced an earlier one
            self._latest.setdefault(key, self.open[call])
        results, self._early_results, self.open, self._open_keys = self._early_results, [], {}, {}
        return b"".join([*frames, *map(self.answer, results)])

    def answer(self, result: ToolResult) -> bytes:
        """A tool may start at its call's end, but its result waits for the reply's."""
        if (result.call.name, result.call.id) in self._open_keys:
            self._early_results.append(result)
            return b""
        shown = self._find(result.call)
        frames, shown.has_result = self._protocol.result(shown, result), True
        return frames

    def _decide(self, call: OutgoingCall, is_done: bool, signatures: dict[str, Signature]) -> bytes:
        shown = self.open[call]
        if not call.is_listed:
            return self._protocol.refuse(shown, "The model withdrew the call.")
        shown.call, shown.part = call.as_call(), call.as_part()
        shown.signature = signatures.get(call.id or "") or signature_of(shown.part)
        shown.input = _input_of(shown.call) if is_done else None
        if shown.is_offered:
            return self._protocol.offer(shown)
        return self._protocol.refuse(shown, _NOT_COMPLETE)

    def _find(self, call: ToolCall) -> ShownCall:
        """Servers leave ids out and repeat them, so the best match is the one that still waits."""
        exact, loose = (call.name, call.id, call.arguments), (call.name, call.id)
        if loose not in self._latest:
            raise ValueError(f"the result is of no call of this run: {call.name!r}, id {call.id!r}")
        for waiting in self._unanswered[exact], self._unanswered[loose]:
            while waiting:
                if not (shown := waiting.pop()).has_result:
                    return shown
        return self._latest.get(exact) or self._latest[loose]


def _input_of(call: ToolCall) -> object:
    """None if it must not run."""
    if not call.complete or call.custom:
        return call.arguments if call.complete else None
    text = as_it_was(arguments_of(call))
    try:
        return msgspec.json.decode(text, type=msgspec.Raw)
    except REFUSED:  # such as NaN, which a browser cannot parse
        return None
