"""Signatures: where each format keeps one, and which part one belongs to if it comes alone."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from .items import Part
from .json import JsonObject, as_object, as_objects, as_text, sent

# Whose signature it is, in OpenRouter's words.
ANTHROPIC, GOOGLE, OPENAI = "anthropic-claude-v1", "google-gemini-v1", "openai-responses-v1"
UNKNOWN = "unknown"


class Signature(NamedTuple):
    """Of the part's text, or if it `stands_alone`, encrypted reasoning."""

    format: str
    data: str
    stands_alone: bool
    id: str | None = None  # for OpenAI its item's, and for Google its call's


def signature_of(part: Part) -> Signature | None:
    return next((found for found in _candidates(part) if found.data), None) if part.native else None


def awaits_signature(part: Part) -> bool:
    """Only Claude's signature is of the text, and must go back together with it."""
    details = repr(part.native.get("reasoning_details"))
    in_chat = "claude" in details or "thinking_blocks" in part.native
    is_claudes = in_chat or part.origin in ("anthropic", "bedrock-converse")
    return part.kind == "reasoning" and is_claudes and not signature_of(part)


def signed(part: Part, signature: Signature, number: int) -> Part:
    """The part as its signer's own format has it. `number` sets it apart within its item."""
    data, call = signature.data, part.call
    if signature.format == GOOGLE:
        return Part(part.kind, part.text, call, "gemini", {"thoughtSignature": data})
    if signature.format == OPENAI:
        place: JsonObject = {"output_index": signature.id, "summary_index": number, "summary": []}
        native = place | sent(id=signature.id, encrypted_content=data or None)
        return Part("reasoning", part.text, None, "openai-responses", native)
    if signature.stands_alone:
        return Part("other", "", None, "anthropic", {"type": "redacted_thinking", "data": data})
    return Part("reasoning", part.text, None, "anthropic", {"signature": data})


class LateSignatures:
    """Follows a reply's parts. A signature that could not come with its own has a part to itself.

    Claude's belongs to the last thought. OpenRouter names the call that Google's belongs to. And
    Responses encrypts an item again in its final response, which adds nothing to the first time.
    """

    def __init__(self) -> None:
        self.of_calls: dict[str, Signature] = {}  # by the call's id, until a writer takes them
        self.has_found_one = self._last_thought_is_unsigned = False
        self._item_ids: dict[str, str | None] = {}  # of Responses' items, by their index
        self._signed_items: set[str] = set()

    def place(self, part: Part, has_text: bool) -> tuple[Signature | None, bool]:
        """The part's signature, and whether that is the last thought's. Call at the part's end."""
        found = signature_of(part)
        self.has_found_one |= bool(found)
        if part.kind != "reasoning":
            return found, False
        if part.origin == "openai-responses" and "output_index" in part.native:
            return self._of_item(part.native, found), False
        if found and found.stands_alone and not has_text:
            if found.format == GOOGLE and found.id:
                self.of_calls[found.id] = found
            return found, False
        is_late = bool(found) and not has_text and self._last_thought_is_unsigned
        self._last_thought_is_unsigned = not (found or part.native.get("incomplete"))
        return found, is_late

    def _of_item(self, native: JsonObject, found: Signature | None) -> Signature | None:
        index = repr(native["output_index"])
        id = self._item_ids[index] = as_text(native.get("id")) or self._item_ids.get(index)
        if not found or index in self._signed_items:
            return None
        self._signed_items.add(index)
        return Signature(OPENAI, found.data, True, id)


def with_late_signatures(parts: list[Part]) -> list[Part]:
    """The parts, with each late signature of a thought in that thought."""
    if all(part.text or part.kind != "reasoning" for part in parts):
        return parts
    late, joined, thought = LateSignatures(), list[Part](), 0
    for part in parts:
        if late.place(part, bool(part.text))[1]:
            joined[thought] = with_signature_of(joined[thought], part)
        else:
            thought = len(joined) if part.kind == "reasoning" else thought
            joined.append(part)
    return joined


def with_signature_of(thought: Part, late: Part) -> Part:
    native = thought.native | late.native
    for name in ("reasoning_details", "thinking_blocks"):  # whose entry has the place for its text
        if (own := as_objects(thought.native.get(name))) and name in late.native:
            native[name] = [*own[:-1], *(own[-1] | entry for entry in as_objects(native[name]))]
    return replace(thought, native=native)


def _candidates(part: Part) -> list[Signature]:
    def text(name: str) -> str:
        return as_text(part.native.get(name))

    match part.origin:
        case "anthropic" if part.kind in ("reasoning", "other"):
            return _in_block(part.native, part.kind == "reasoning")
        case "bedrock-converse":  # the bytes do not say whose model it was
            return [
                Signature(UNKNOWN, text("signature"), False),
                Signature(UNKNOWN, text("redactedContent"), True),
            ]
        case "gemini" | "gemini-interactions":
            return [Signature(GOOGLE, text("thoughtSignature") or text("signature"), True)]
        case "openai-responses" if part.kind == "reasoning":
            return [Signature(OPENAI, text("encrypted_content"), True, text("id") or None)]
        case "openai-chat":
            return _in_chat(part.native)
    return []


def _in_block(block: JsonObject, is_thought: bool) -> list[Signature]:
    if block.get("type") == "redacted_thinking":
        return [Signature(ANTHROPIC, as_text(block.get("data")), True)]
    return [Signature(ANTHROPIC, as_text(block.get("signature")), False)] if is_thought else []


def _in_chat(native: JsonObject) -> list[Signature]:
    google = as_object(as_object(native.get("extra_content")).get("google"))
    found = [Signature(GOOGLE, as_text(google.get("thought_signature")), True)]
    for block in as_objects(native.get("thinking_blocks")):
        found += _in_block(block, is_thought=True)
    for entry in as_objects(native.get("reasoning_details")):
        format, id = as_text(entry.get("format")) or UNKNOWN, as_text(entry.get("id")) or None
        found.append(Signature(format, as_text(entry.get("signature")), False))
        found.append(Signature(format, as_text(entry.get("data")), True, id))
    return [*found, Signature(UNKNOWN, _signature_in(native.get("content")), False)]


def _signature_in(parts: Any) -> str:
    """Of a thought that came as a part of chat's content, where Databricks nests it."""
    found = (
        as_text(p.get("signature")) or _signature_in(p.get("summary")) for p in as_objects(parts)
    )
    return next(filter(None, found), "")
