"""A reply's texts and thoughts, as blocks that carry their signatures."""

from ..._model.items import KINDS, PartEnd, PartKind, PartStart, TextDelta
from ..._model.json import JsonObject, as_text
from ..base import new_id, to_json
from ..part import GOOGLE, OutgoingPart
from .protocol import Block, UiProtocol


class Texts:
    def __init__(self, protocol: UiProtocol) -> None:
        self._protocol = protocol
        self.running: type | None = None  # the deltas that continue the open block
        self.opening = b""  # of such a delta's frame, encoded once
        self.has_answer = False
        self.left_out = ""  # the type of a part that a page cannot show
        self.call_seals: dict[str, OutgoingPart] = {}  # OpenRouter names the call that it signs
        self._part: OutgoingPart | None = None
        self._block: Block | None = None
        self._unsigned: Block | None = None  # it stays open, since its signature may come late

    def start_part(self, start: PartStart) -> bytes:
        frames = self.end_part(None)
        self._part = OutgoingPart(start.kind, start.origin, start.native)
        return frames

    def add(self, delta: TextDelta, text: str) -> bytes:
        opening = b"" if delta is self.running else self._open(KINDS[delta])
        self.running = delta
        return b"%b%b%b}\n\n" % (opening, self.opening, to_json(text))

    def end_run(self) -> bytes:
        """With plain events, a call ends the text before it."""
        return b"" if self._part else self.end_part(None)

    def end_part(self, end: PartEnd | None) -> bytes:
        part, self._part = self._part, None
        if part and end:
            part.native |= end.native
        if self._block or not part:
            return self._close_block()
        if part.kind == "other":
            self.left_out = as_text(part.native.get("type")) or ", ".join(part.native)
        return self._textless(part)

    def end(self) -> bytes:
        return self.end_part(None) + self._close_unsigned()

    def _open(self, kind: PartKind) -> bytes:
        frames = self._close_block() + (self._close_unsigned() if kind == "reasoning" else b"")
        part = self._part if self._part and self._part.kind == kind else None
        shown: PartKind = "reasoning" if kind == "reasoning" else "text"
        self._block = Block(new_id("msg_"), shown, part or OutgoingPart(kind, None, {}))
        self.opening = b'data: %b,"delta":' % to_json(self._protocol.delta(self._block))[:-1]
        self.has_answer |= shown == "text"
        return frames + self._protocol.open(self._block)

    def _close_block(self) -> bytes:
        block, self._block, self.running = self._block, None, None
        if block and block.kind == "reasoning" and _awaits_signature(block.part):
            self._unsigned = block
            return b""
        return self._protocol.close(block) if block else b""

    def _close_unsigned(self) -> bytes:
        block, self._unsigned = self._unsigned, None
        return self._protocol.close(block) if block else b""

    def _textless(self, part: OutgoingPart) -> bytes:
        if not (seal := part.seal()):
            return b""
        if seal.format == GOOGLE and seal.id:
            self.call_seals[seal.id] = part
            return b""
        if self._unsigned and not seal.stands_alone:
            self._unsigned.part = part
            return self._close_unsigned()
        block = Block(new_id("msg_"), "text" if part.kind == "text" else "reasoning", part)
        return self._protocol.open(block) + self._protocol.close(block)


def _awaits_signature(part: OutgoingPart) -> bool:
    """Only Claude's signature is of the text, and must go back together with it."""
    native: JsonObject = part.native
    is_claudes = "claude" in repr(native.get("reasoning_details")) or "thinking_blocks" in native
    return (is_claudes or part.origin in ("anthropic", "bedrock-converse")) and not part.seal()
