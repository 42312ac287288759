"""What is written when, in either protocol. One writer takes all the replies of a run."""

import itertools
from collections.abc import Callable, Iterator

from ..._model.items import (
    KINDS,
    AnyText,
    Done,
    Error,
    Extra,
    Part,
    PartEnd,
    PartStart,
    StreamItem,
    ToolCallDelta,
    ToolCallStart,
)
from ..._model.json import JsonObject, encode_json
from ..._model.signatures import awaits_signature, with_signature_of
from ..frames import frame, new_id, to_json
from ..writer import OutgoingCall, OutgoingPart, Writer
from .attachments import images_in, sources_in
from .calls import RunCalls
from .keeper import Keeper
from .protocol import UiProtocol
from .view import Block, ReplyView


def reply_ids(message_id: str, earlier: int = 0) -> Iterator[str]:
    """For the replies of one message, of which there may be `earlier` ones."""
    return (f"{message_id}_{n}" if n else message_id for n in itertools.count(earlier))


class PageWriter(Writer):
    def __init__(self, protocol: UiProtocol, cites: bool) -> None:
        super().__init__()
        self.calls = RunCalls(protocol)
        self._protocol, self._cites = protocol, cites and protocol.shows_attachments
        self._has_started = self._in_a_reply = False
        self._block: tuple[Block, OutgoingPart | None] | None = None
        self._kind: type | None = None  # of the deltas that continue that block
        self._opening = b""  # of such a delta's frame, encoded once
        self._unsigned: Block | None = None  # a thought that stays open for a late signature
        self._sources: set[str] = set()
        self.keep_in(None, reply_ids(new_id("msg_")))

    def keep_in(self, keeper: Keeper | None, ids: Iterator[str]) -> None:
        self._keeper, self._ids = keeper, ids
        self._next_reply()

    def start_run(self, own: bytes = b"") -> bytes:
        if self._has_started:
            return own
        self._has_started = True
        return (own or self._protocol.start()) + self.calls.give_known_results()

    def keep(self, event: JsonObject) -> None:
        """An event beside a reply's own, which the page holds on to."""
        if self._keeper and self._protocol.shows_attachments:
            self._keeper.keep_shown(event, self._view.id)

    def shortcut(self) -> Callable[[AnyText], bytes]:
        return self._kept_delta if self._keeper else self._delta

    def carries(self, block: OutgoingPart) -> bool:
        return bool(self._images_in(block.as_part()))

    def write(self, item: StreamItem, part: OutgoingPart | None) -> None:
        self.frames.append(self.start_run())
        if isinstance(item, (Done, Error)):
            self._end_reply(item)
            return
        self._add_to_history(item)
        if isinstance(item, AnyText):
            if type(item) is not self._kind:
                self._open(type(item), part)
            self.frames.append(self._delta(item))
        elif isinstance(item, PartEnd) and part and not self._block:
            self._write_without_text(part)
        elif isinstance(item, (PartStart, PartEnd)):
            self._close_block()
        elif isinstance(item, Extra) and self._cites:
            self._cite(item)

    def write_call(self, item: StreamItem, call: OutgoingCall) -> None:
        self._add_to_history(item)
        if type(item) is ToolCallDelta:
            self.frames.append(self._protocol.arguments(self.calls.open[call], item.arguments))
        elif type(item) is ToolCallStart:
            if self._block and not self._block[1]:  # plain events, which have no end
                self._close_block()
            self._begin_reply()
            self.frames.append(self.calls.start(call))
        elif call in self.calls.open:
            self.calls.note_id(call)

    def _add_to_history(self, item: StreamItem) -> None:
        if self._keeper:
            self._keeper.begin(self._view.id)
            self._keeper.add(item)

    def _next_reply(self) -> None:
        self._in_a_reply, self._view = False, ReplyView(next(self._ids))
        self.signatures = self._view.signatures

    def _begin_reply(self) -> None:
        """Only once there is something to show, since until then the reply may start again."""
        if not self._in_a_reply:
            self._in_a_reply = True
            self.frames.append(self.start_run() + self._protocol.begin_reply())

    def _end_reply(self, ending: Done | Error) -> None:
        if isinstance(ending, Done):
            self._begin_reply()
        self._close_block()
        self._close_unsigned()
        if self._keeper:
            self._keeper.end(ending, self._view.id)
        self.frames.append(self.calls.end_reply(isinstance(ending, Done), self._view))
        self._next_reply()

    def _delta(self, delta: AnyText) -> bytes:
        encode = encode_json if delta.text.isascii() else to_json
        return b"%b%b}\n\n" % (self._opening, encode(delta.text))

    def _kept_delta(self, delta: AnyText) -> bytes:
        self._add_to_history(delta)
        return self._delta(delta)

    def _open(self, delta: type, part: OutgoingPart | None) -> None:
        kind = KINDS[delta]
        self._close_block()
        if kind == "reasoning":
            self._close_unsigned()
        self._begin_reply()
        part = part if part and part.kind == kind else None
        block = self._view.new_block(part.as_part() if part else Part(kind))
        self._block, self._kind = (block, part), delta
        self._opening = b'data: %b,"delta":' % to_json(self._protocol.delta(block))[:-1]
        self.frames.append(self._protocol.open(block))

    def _close_block(self) -> None:
        if self._block:
            (block, part), self._block, self._kind = self._block, None, None
            if part:
                block.part, block.signature = part.as_part(), part.signature
            if awaits_signature(block.part):
                self._unsigned = block
            else:
                self.frames.append(self._protocol.close(block))

    def _close_unsigned(self) -> None:
        block, self._unsigned = self._unsigned, None
        self.frames.append(self._protocol.close(block) if block else b"")

    def _write_without_text(self, outgoing: OutgoingPart) -> None:
        part, signature = outgoing.as_part(), outgoing.signature
        if outgoing.signs_last_thought and self._unsigned:
            self._unsigned.part = with_signature_of(self._unsigned.part, part)
            self._unsigned.signature = signature
            self._close_unsigned()
        elif images := self._images_in(part):
            self._begin_reply()
            self.frames += map(frame, images)
        elif not outgoing.signs_last_thought and self._view.needs_block(part, signature):
            self._begin_reply()
            block = self._view.new_block(part, signature)
            self.frames.append(self._protocol.open(block) + self._protocol.close(block))

    def _images_in(self, part: Part) -> list[JsonObject]:
        return images_in(part) if self._protocol.shows_attachments else []

    def _cite(self, extra: Extra) -> None:
        for source in sources_in(extra):
            if source["sourceId"] not in self._sources:
                self._sources.add(source["sourceId"])
                self.frames.append(frame(source))
                self.keep(source)
