"""What a page is shown of a reply. A live run and a saved history ask here, so they agree."""

from dataclasses import dataclass

import msgspec

from ..._model.items import Part
from ..._model.json import REFUSED, JsonObject
from ..._model.saved import Entry, Outcome, SavedReply
from ..._model.signatures import (
    GOOGLE,
    LateSignatures,
    Signature,
    signature_of,
    with_late_signatures,
)
from ..._model.tool_call import ToolCall, usual_form
from ..frames import as_it_was
from .attachments import images_in
from .metadata import metadata_of

NOT_COMPLETE = "The call was cut off or damaged, and must not run."
WITHDRAWN = "The model withdrew the call."


@dataclass
class Block:
    """A text or a thought."""

    id: str
    part: Part
    signature: Signature | None = None

    @property
    def kind(self) -> str:
        return "text" if self.part.kind in ("text", "refusal") else "reasoning"


@dataclass(eq=False)  # two calls may look alike
class ShownCall:
    id: str
    call: ToolCall  # whole only from its reply's end on
    outcome: Outcome
    part: Part
    signature: Signature | None = None
    names_origin: bool = False
    parent: str = ""  # the id of the block that it goes with
    input: object = None  # its arguments, once it is offered
    has_result: bool = False  # on the page

    @property
    def is_offered(self) -> bool:
        return self.input is not None

    @property
    def arguments(self) -> str:
        return self.call.arguments if self.call.custom else usual_form(self.call.arguments)

    def metadata(self, signature: Signature | None) -> JsonObject | None:
        part = Part("call", "", self.call, self.part.origin, self.part.native)
        return metadata_of(part, signature, self.names_origin)


class ReplyView:
    """Its blocks' ids follow from its own, so a history need keep only that."""

    def __init__(self, id: str) -> None:
        self.id, self.signatures = id, LateSignatures()
        self._count = 0
        self._last: Block | None = None
        self._items: set[str] = set()  # of Responses, those that have a block

    def new_block(self, part: Part, signature: Signature | None = None) -> Block:
        self._last = Block(self._next_id, part, None if _names_a_call(signature) else signature)
        self._items.add(repr(part.native.get("output_index")))
        self._count += 1
        return self._last

    def needs_block(self, part: Part, signature: Signature | None) -> bool:
        """Of a part with no text."""
        if signature:  # one that names a call goes out with that, but chat wants it back apart
            return part.origin == "openai-chat" or not _names_a_call(signature)
        is_item = part.origin == "openai-responses" and "id" in part.native
        is_new = repr(part.native.get("output_index")) not in self._items
        return part.kind == "reasoning" and is_item and is_new

    def settle(self, shown: ShownCall, is_done: bool) -> None:
        """At the reply's end. A call is offered if it is complete and a browser can parse it."""
        shown.signature = self.signatures.of_calls.get(shown.call.id or "") or signature_of(
            shown.part
        )
        shown.names_origin = not self.signatures.has_found_one
        # AG-UI's client puts a call in its parent, which must not stand before a thought.
        shown.parent = self._last.id if self._last and self._last.kind == "text" else self._next_id
        if is_done and shown.call.complete:
            shown.input = shown.arguments if shown.call.custom else _strict_json(shown.arguments)

    @property
    def _next_id(self) -> str:
        return f"{self.id}-{self._count}" if self._count else self.id


def as_shown(reply: SavedReply) -> list[Block | ShownCall | Part]:
    """For each of a saved reply's parts what it was shown as, or itself if it has no such form."""
    view, outcomes = ReplyView(reply.id or ""), iter(reply.outcomes)
    shown: list[Block | ShownCall | Part] = []
    for part in with_late_signatures(reply.parts):
        if part.call:
            outcome = next(outcomes)
            shown.append(ShownCall(outcome.id or "", part.call, outcome, part))
            continue
        signature, _ = view.signatures.place(part, bool(part.text))
        is_block = part.text or (view.needs_block(part, signature) and not images_in(part))
        shown.append(view.new_block(part, signature) if is_block else part)
    for call in shown:
        if isinstance(call, ShownCall):
            view.settle(call, reply.done)
    return shown


def with_ids(entries: list[Entry]) -> list[Entry]:
    """Name what no page has named yet, the same way each time."""
    used: set[str | None] = {None, ""}
    for number, entry in enumerate(entries):
        entry.id = entry.id or f"message{number}"
        for count, (call, outcome) in enumerate(entry.calls() if type(entry) is SavedReply else ()):
            outcome.id = outcome.id or (f"{entry.id}-call{count}" if call.id in used else call.id)
            used.add(outcome.id)
    return entries


def check_protocol(protocol: str) -> str:
    if protocol not in ("vercel", "ag-ui"):
        raise ValueError(f'protocol must be "vercel" or "ag-ui", not {protocol!r}')
    return protocol


def _names_a_call(signature: Signature | None) -> bool:
    return bool(signature and signature.format == GOOGLE and signature.id)


def _strict_json(text: str) -> msgspec.Raw | None:
    try:
        return msgspec.json.decode(as_it_was(text), type=msgspec.Raw)
    except REFUSED:  # such as NaN
        return None
