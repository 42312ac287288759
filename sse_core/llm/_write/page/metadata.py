"""What a page keeps of a part so that its turn can go back: the one table, in both directions.

The keys are those that Vercel's own providers write, and read again for the next request. What they
have no key for is under ours. AG-UI has the same, but with its signature in `encryptedValue`.
"""

from typing import Any

from msgspec.structs import replace

from ..._model.items import Part
from ..._model.json import JsonObject, as_object, as_objects, as_text, dump, load_object, sent
from ..._model.signatures import ANTHROPIC, GOOGLE, OPENAI, UNKNOWN, Signature, signed

OURS = "sse_core"
# By the provider's key: the signer, and the fields for a text's signature and for one alone.
_KEYS = {
    "anthropic": (ANTHROPIC, "signature", "redactedData"),
    "google": (GOOGLE, "thoughtSignature", "thoughtSignature"),
    "openai": (OPENAI, "reasoningEncryptedContent", "reasoningEncryptedContent"),
    "bedrock": (UNKNOWN, "signature", "redactedContent"),
}
_BY_SIGNER = {signer: key for key, (signer, _, _) in _KEYS.items() if signer != UNKNOWN}
_CHAT_FIELDS = (
    *("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"),
    *("reasoning_text", "reasoning_opaque", "extra_content"),
)


def metadata_of(
    part: Part, signature: Signature | None, names_origin: bool = False
) -> JsonObject | None:
    """With `names_origin`, a call says where it is from, so that it can keep its id."""
    metadata: JsonObject = {}
    key = (
        "bedrock"
        if part.origin == "bedrock-converse"
        else signature and _BY_SIGNER.get(signature.format)
    )
    if signature and key:
        id = signature.id if key == "openai" else None
        metadata[key] = sent(itemId=id) | {_KEYS[key][1 + signature.stands_alone]: signature.data}
    if part.origin == "openai-responses":
        id, namespace = as_text(part.native.get("id")) or None, part.call and part.call.namespace
        fields = sent(itemId=id, phase=part.native.get("phase"), namespace=namespace)
        metadata["openai"] = fields | metadata.get("openai", {})
    elif part.origin == "openai-chat" and part.kind in ("reasoning", "call"):
        native = {name: part.native[name] for name in _CHAT_FIELDS if name in part.native}
        metadata[OURS] = {"origin": part.origin, "native": dump(native)}
    elif part.call and part.origin in ("anthropic", "gemini") and names_origin and not metadata:
        metadata[OURS] = {"origin": part.origin}
    return metadata or None


def restored(part: Part, metadata: Any, number: int, signature: str = "") -> Part:
    """The part with what its metadata tells. `signature` stands for an empty one in there."""
    for key, fields in sorted(as_object(metadata).items(), key=lambda it: it[0] != OURS):
        if key == OURS and (origin := as_text(as_object(fields).get("origin"))):
            return replace(part, origin=origin, native=_chat_fields(fields, signature))
        if key == "openai" and isinstance(fields, dict):
            return _of_responses(part, fields, number, signature)
        if key in _KEYS and (found := _signature_in(key, as_object(fields), signature)):
            if key == "bedrock":
                native = {_KEYS[key][1 + found.stands_alone]: found.data}
                return replace(part, origin="bedrock-converse", native=native)
            if part.kind == "reasoning" or key == "google":
                return signed(part, found, number)
    return part


def _signature_in(key: str, fields: JsonObject, otherwise: str) -> Signature | None:
    signer, of_text, alone = _KEYS[key]
    name = alone if alone in fields else of_text
    data = as_text(fields[name]) or otherwise if name in fields else ""
    return Signature(signer, data, name == alone) if data else None


def _of_responses(part: Part, fields: JsonObject, number: int, signature: str) -> Part:
    id, phase, namespace = (
        as_text(fields.get(k)) or None for k in ("itemId", "phase", "namespace")
    )
    if part.call:
        call = replace(part.call, namespace=namespace)
        return Part("call", "", call, "openai-responses", sent(id=id))
    if id and part.kind == "reasoning":
        data = as_text(fields.get("reasoningEncryptedContent")) or signature
        return signed(part, Signature(OPENAI, data, True, id), number)
    native = sent(output_index=id, content_index=number, id=id, phase=phase)
    native |= {"status": "completed", "annotations": []}
    return Part("text", part.text, None, "openai-responses", native) if id else part


def _chat_fields(fields: JsonObject, signature: str) -> JsonObject:
    found = load_object(as_text(fields.get("native"))) or {}
    native = {name: found[name] for name in _CHAT_FIELDS if name in found}
    for name in ("reasoning_details", "thinking_blocks") if signature else ():
        for entry in as_objects(native.get(name))[-1:]:
            if not (entry.get("signature") or entry.get("data")):  # it came after this was written
                entry["signature"] = signature
    return native
