"""The model's content that a reply's parts make."""

from ..._model.items import Part
from ..._model.json import JsonObject, sent
from ..._model.tool_call import object_for_turn


def turn_of(parts: list[Part]) -> list[JsonObject]:
    content: list[JsonObject] = []
    for part in parts:
        if _signs_the_part_before(part):
            content[-1:] = [sent(**part.native) | last for last in content[-1:]]
        elif part.call or part.text or part.native:
            content.append(wire_part(part))
    # An empty one is refused (google-gemini/gemini-cli#7769).
    return [{"role": "model", "parts": content}] if content else []


def wire_part(part: Part) -> JsonObject:
    if call := part.call:
        args = object_for_turn(call) if call.arguments or not call.complete else None
        return {"functionCall": sent(id=call.id, name=call.name, args=args)} | part.native
    if part.kind == "other":
        return part.native
    fields = {"text": part.text, "thought": part.kind == "reasoning" or None}
    return sent(**(part.native | fields if part.text else fields | part.native))


def _signs_the_part_before(part: Part) -> bool:
    return part.kind == "reasoning" and "functionCall" in part.native
