"""A run's calls and their results."""

from collections import defaultdict

from ..._model.items import Part
from ..._model.saved import Outcome, Result
from ..._model.tool_call import ToolCall
from ..frames import new_id
from ..writer import OutgoingCall
from .protocol import UiProtocol
from .view import NOT_COMPLETE, WITHDRAWN, ReplyView, ShownCall

_UNREADABLE = "The page cannot read the call's arguments, so it must not run."
_UNANSWERED = "The run ended before this call had a result. Whether the tool ran is not known."


class RunCalls:
    """An answer is a call's `Result`, or None to ask for approval."""

    def __init__(self, protocol: UiProtocol) -> None:
        self.open: dict[OutgoingCall, ShownCall] = {}  # those of the reply that is under way
        self.ids: set[str | None] = {None, ""}  # that cannot be given
        self.knows_all = False  # of the chat's calls that can still be answered
        self._protocol = protocol
        self._settled: list[ShownCall] = []
        self._open_keys: dict[tuple[str, str | None], OutgoingCall] = {}  # by name and any id
        self._early_answers: list[tuple[ToolCall, Result | None]] = []
        # By each key that an answer may find them with. The last in a list is the likeliest.
        self._unanswered: defaultdict[object, list[ShownCall]] = defaultdict(list)
        self._latest: dict[object, ShownCall] = {}

    @property
    def waiting(self) -> list[ShownCall]:
        return [shown for shown in self._settled if shown.is_offered and not shown.has_result]

    def start(self, call: OutgoingCall) -> bytes:
        id = call.id if call.id and call.id not in self.ids else new_id("call_")
        self.ids.add(id)
        self.open[call] = ShownCall(id, call.as_call(), Outcome(id), call.as_part())
        self.note_id(call)
        return self._protocol.open_call(self.open[call])

    def note_id(self, call: OutgoingCall) -> None:
        self._open_keys |= {(call.name, call.id): call, (call.name, None): call}

    def add_earlier(self, calls: list[tuple[ToolCall, Outcome]]) -> None:
        """Those that an earlier request has offered."""
        self._settle([ShownCall(o.id or "", call, o, Part("call"), input="") for call, o in calls])

    def end_reply(self, is_done: bool, view: ReplyView) -> bytes:
        """Offer or refuse each call, and write the answers that have waited for that."""
        frames = [self._decide(call, is_done, view) for call in self.open]
        self._settle(list(self.open.values()))
        for key, call in self._open_keys.items():  # a late id may have replaced an earlier one
            self._latest.setdefault(key, self.open[call])
        answers, self._early_answers, self.open, self._open_keys = self._early_answers, [], {}, {}
        for answered, result in answers:
            if result or self._find(answered).is_offered:
                frames.append(self.answer(answered, result))
        return b"".join(frames)

    def answer(self, call: ToolCall, result: Result | None) -> bytes:
        """A tool may start at its call's end, but its result waits for the reply's."""
        if (call.name, call.id) in self._open_keys:
            self._early_answers.append((call, result))
            return b""
        shown = self._find(call)
        if result:
            return self._give(shown, result)
        if shown.has_result or not shown.is_offered:
            raise ValueError(f"the call of {call.name!r} cannot be approved: it is not open")
        shown.outcome.approval = "asked"
        return self._protocol.ask(shown)

    def give_up(self) -> bytes:
        """Or the page would run them, or send them to a provider with no result."""
        return b"".join([self._give(shown, Result(_UNANSWERED, True)) for shown in self.waiting])

    def give_known_results(self) -> bytes:
        """Such as a denial, which came with the request."""
        known = [(shown, shown.outcome.result) for shown in self.waiting]
        return b"".join([self._give(shown, result) for shown, result in known if result])

    def _give(self, shown: ShownCall, result: Result) -> bytes:
        frames = self._protocol.result(shown, result)
        shown.has_result, shown.outcome.result = True, result
        return frames

    def _settle(self, calls: list[ShownCall]) -> None:
        self._settled += calls
        for shown in reversed(calls):
            name, arguments = shown.call.name, shown.call.arguments
            for id in {shown.call.id, None}:
                for key in (name, id, arguments), (name, id):
                    self._unanswered[key].append(shown)
                    self._latest[key] = shown

    def _decide(self, call: OutgoingCall, is_done: bool, view: ReplyView) -> bytes:
        shown = self.open[call]
        if not call.is_listed:
            return self._protocol.refuse(shown, WITHDRAWN)
        shown.call, shown.part = call.as_call(), call.as_part()
        view.settle(shown, is_done)
        if shown.is_offered and self._protocol.can_offer(shown):
            return self._protocol.offer(shown)
        if not (is_done and shown.call.complete):
            return self._protocol.refuse(shown, NOT_COMPLETE)
        shown.input, shown.outcome.result = None, Result(_UNREADABLE, True)
        return self._protocol.refuse(shown, _UNREADABLE)

    def _find(self, call: ToolCall) -> ShownCall:
        """Servers leave ids out and repeat them, so the best match is the one that still waits."""
        exact, loose = (call.name, call.id, call.arguments), (call.name, call.id)
        if loose not in self._latest:
            if self.knows_all or call.id in self.ids:
                raise ValueError(f"that is no call of this run: {call.name!r}, id {call.id!r}")
            self.ids.add(call.id)
            self.add_earlier([(call, Outcome(call.id))])
        for waiting in self._unanswered[exact], self._unanswered[loose]:
            while waiting:
                if not ((shown := waiting.pop()).has_result or shown.outcome.approval == "asked"):
                    return shown
        return self._latest.get(exact) or self._latest[loose]
