"""What is written when, in either protocol. One writer takes all the replies of a run."""

from collections.abc import Callable

from ..._model.items import (
    KINDS,
    AnyText,
    Done,
    Error,
    PartEnd,
    PartKind,
    PartStart,
    StreamItem,
    ToolCallDelta,
    ToolCallStart,
)
from ..._model.signatures import GOOGLE, LateSignatures, awaits_signature
from ..frames import encode_json, new_id, to_json
from ..writer import OutgoingCall, OutgoingPart, Writer
from .calls import RunCalls
from .protocol import Block, UiProtocol


class PageWriter(Writer):
    def __init__(self, protocol: UiProtocol, words_for: Callable[[Error], str]) -> None:
        super().__init__()
        self.calls = RunCalls(protocol)
        self.last_words = b""  # the frames that ended the run
        self._protocol, self._words_for = protocol, words_for
        self._has_started = self._in_a_reply = False
        self._block: Block | None = None
        self._kind: type | None = None  # of the deltas that continue that block
        self._opening = b""  # of such a delta's frame, encoded once
        self._unsigned: Block | None = None  # a thought that stays open for a late signature

    def start_run(self) -> bytes:
        had_started, self._has_started = self._has_started, True
        return b"" if had_started else self._protocol.start()

    def shortcut(self) -> Callable[[AnyText], bytes]:
        return self._delta

    def error_body(self, error: Error) -> bytes:
        return to_json({"error": {"message": self._words_for(error), "code": error.category}})

    def write(self, item: StreamItem, part: OutgoingPart | None) -> None:
        if not (self._in_a_reply or isinstance(item, Error)):
            self._begin_reply()
        if isinstance(item, AnyText):
            if type(item) is not self._kind:
                self._open(type(item), part)
            self.frames.append(self._delta(item))
        elif isinstance(item, PartEnd) and part and not self._block:
            self._write_signature(part)
        elif isinstance(item, (PartStart, PartEnd)):
            self._close_block()
        elif isinstance(item, (Done, Error)):
            self._end_reply(item)

    def write_call(self, item: StreamItem, call: OutgoingCall) -> None:
        if not self._in_a_reply:
            self._begin_reply()
        if type(item) is ToolCallDelta:
            self.frames.append(self._protocol.arguments(self.calls.open[call], item.arguments))
        elif type(item) is ToolCallStart:
            if self._block and not self._block.part.has_text:  # plain events, which have no end
                self._close_block()
            self.frames.append(self.calls.start(call))
        elif call in self.calls.open:
            self.calls.note_id(call)

    def _begin_reply(self) -> None:
        self._in_a_reply = True
        self.frames.append(self.start_run() + self._protocol.begin_reply())

    def _end_reply(self, ending: Done | Error) -> None:
        self.frames.append(self.start_run())
        self._close_block()
        self._close_unsigned()
        self.frames.append(self.calls.end_reply(isinstance(ending, Done), self.signatures.of_calls))
        self._in_a_reply, self.signatures = False, LateSignatures()
        if isinstance(ending, Error):
            self.last_words = self._protocol.fail(self._words_for(ending), ending.category)
            self.frames.append(self.last_words)

    def _delta(self, delta: AnyText) -> bytes:
        encode = encode_json if delta.text.isascii() else to_json
        return b"%b%b}\n\n" % (self._opening, encode(delta.text))

    def _open(self, delta: type, part: OutgoingPart | None) -> None:
        kind = KINDS[delta]
        self._close_block()
        if kind == "reasoning":
            self._close_unsigned()
        shown: PartKind = "reasoning" if kind == "reasoning" else "text"
        part = part if part and part.kind == kind else OutgoingPart(kind, None, {})
        self._block, self._kind = Block(new_id("msg_"), shown, part), delta
        self._opening = b'data: %b,"delta":' % to_json(self._protocol.delta(self._block))[:-1]
        self.frames.append(self._protocol.open(self._block))

    def _close_block(self) -> None:
        block, self._block, self._kind = self._block, None, None
        if block and awaits_signature(block.part.as_part()):
            self._unsigned = block
        elif block:
            self.frames.append(self._protocol.close(block))

    def _close_unsigned(self) -> None:
        block, self._unsigned = self._unsigned, None
        self.frames.append(self._protocol.close(block) if block else b"")

    def _write_signature(self, part: OutgoingPart) -> None:
        """Of a part with no text."""
        if not part.signature or (part.signature.format == GOOGLE and part.signature.id):
            return  # or it goes out with its call
        if part.signs_last_thought and self._unsigned:
            self._unsigned.part = part
            self._close_unsigned()
        else:
            block = Block(new_id("msg_"), "text" if part.kind == "text" else "reasoning", part)
            self.frames.append(self._protocol.open(block) + self._protocol.close(block))
