"""A part on its way out.

A writer of the part's own dialect reads its native fields as they are. Any other writer asks only
two things of them, here: whether they hold a signature, and whether the client must act.
"""

from typing import Any, NamedTuple

from .._model.items import PartKind
from .._model.json import JsonObject, as_object, as_objects, as_text

# Whose signature it is, in OpenRouter's words.
ANTHROPIC, GOOGLE, OPENAI = "anthropic-claude-v1", "google-gemini-v1", "openai-responses-v1"
UNKNOWN = "unknown"


class Seal(NamedTuple):
    """A signature of the part's text, or if it `stands_alone`, encrypted reasoning."""

    format: str
    data: str
    stands_alone: bool
    id: str | None = None


class OutgoingPart:
    def __init__(self, kind: PartKind, origin: str | None, native: JsonObject) -> None:
        self.kind, self.origin, self.native = kind, origin, dict(native)

    def seal(self) -> Seal | None:
        return next((seal for seal in _seals(self) if seal.data), None)

    def request(self) -> str | None:
        """The id of a built-in call, such as Responses' `shell_call`, which awaits an output.

        The server's own have that output in the same reply. A request for approval never has.
        """
        kind = as_text(self.native.get("type"))
        if kind.endswith("_request"):
            return kind
        is_call = kind.endswith("_call") and self.native.get("execution") != "server"
        return as_text(self.native.get("call_id")) or None if is_call else None


class Thoughts:
    """Keeps thoughts apart by a blank line, in a format that has no blocks."""

    def __init__(self) -> None:
        self._has_text = False
        self._gap = ""

    def note(self, part: OutgoingPart, dialect: str) -> None:
        """A format's own parts go back as they came, and so do stored events."""
        if part.kind == "reasoning" and self._has_text and part.origin not in (dialect, "events"):
            self._gap = "\n\n"

    def joined(self, text: str) -> str:
        gap, self._gap, self._has_text = self._gap, "", True
        return gap + text


def _seals(part: OutgoingPart) -> list[Seal]:
    def text(name: str) -> str:
        return as_text(part.native.get(name))

    match part.origin:
        case "anthropic" if part.kind in ("reasoning", "other"):
            return _in_block(part.native, part.kind == "reasoning")
        case "bedrock-converse":  # the bytes do not say whose model it was
            return [
                Seal(UNKNOWN, text("signature"), False),
                Seal(UNKNOWN, text("redactedContent"), True),
            ]
        case "gemini" | "gemini-interactions":
            return [Seal(GOOGLE, text("thoughtSignature") or text("signature"), True)]
        case "openai-responses" if part.kind == "reasoning":
            return [Seal(OPENAI, text("encrypted_content"), True, text("id") or None)]
        case "openai-chat":
            return _in_chat(part.native)
    return []


def _in_block(block: JsonObject, is_thought: bool) -> list[Seal]:
    if block.get("type") == "redacted_thinking":
        return [Seal(ANTHROPIC, as_text(block.get("data")), True)]
    return [Seal(ANTHROPIC, as_text(block.get("signature")), False)] if is_thought else []


def _in_chat(native: JsonObject) -> list[Seal]:
    google = as_object(as_object(native.get("extra_content")).get("google"))
    seals = [Seal(GOOGLE, as_text(google.get("thought_signature")), True)]
    for block in as_objects(native.get("thinking_blocks")):
        seals += _in_block(block, is_thought=True)
    for entry in as_objects(native.get("reasoning_details")):
        format, id = as_text(entry.get("format")) or UNKNOWN, as_text(entry.get("id")) or None
        seals.append(Seal(format, as_text(entry.get("signature")), False))
        seals.append(Seal(format, as_text(entry.get("data")), True, id))
    return [*seals, Seal(UNKNOWN, _signature_in(native.get("content")), False)]


def _signature_in(parts: Any) -> str:
    """Of a thought that came as a part of chat's content, where Databricks nests it."""
    found = (
        as_text(p.get("signature")) or _signature_in(p.get("summary")) for p in as_objects(parts)
    )
    return next(filter(None, found), "")
