"""Writing a reply in each wire format, from the providers' documentation."""

import json
from dataclasses import dataclass

from helpers import call, chunk, frames


@dataclass
class Script:
    """A reply as its pieces. A call is (id, name, pieces of its JSON arguments)."""

    reasoning: list
    text: list
    calls: list


def chat(script):
    yield chunk(role="assistant")
    yield from (chunk(reasoning_content=piece) for piece in script.reasoning)
    yield from (chunk(content=piece) for piece in script.text)
    for index, (id, name, pieces) in enumerate(script.calls):
        yield call(index, id, name, "")
        yield from (call(index, arguments=piece) for piece in pieces)
    yield chunk("tool_calls" if script.calls else "stop")
    yield {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}}
    yield "[DONE]"


def block(index, start, *deltas, **stop):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    yield {"type": "content_block_stop", "index": index, **stop}


def message(*events, reason="end_turn", **start):
    start = {"id": "c1", "model": "m", "usage": {"input_tokens": 3, "output_tokens": 1}} | start
    yield {"type": "message_start", "message": start}
    yield from events
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 4}}
    yield {"type": "message_stop"}


def anthropic(script):
    thinking = [{"type": "thinking_delta", "thinking": piece} for piece in script.reasoning]
    signature = {"type": "signature_delta", "signature": "c2ln"}
    events = [*block(0, {"type": "thinking", "thinking": ""}, *thinking, signature)]
    text = [{"type": "text_delta", "text": piece} for piece in script.text]
    events += block(1, {"type": "text", "text": ""}, *text)
    for index, (id, name, pieces) in enumerate(script.calls, 2):
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events += block(index, {"type": "tool_use", "id": id, "name": name, "input": {}}, *deltas)
    return message(*events, reason="tool_use" if script.calls else "end_turn")


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def output_items(script):
    """Each item as it is added, its channel and pieces, and what it gains once done."""
    summary = [{"type": "summary_text", "text": "".join(script.reasoning)}]
    whole = {"summary": summary, "encrypted_content": "c2ln"}
    yield {"type": "reasoning", "id": "rs"}, "reasoning_summary_text", script.reasoning, whole
    whole = {"content": [{"type": "output_text", "text": "".join(script.text)}]}
    yield {"type": "message", "id": "msg", "role": "assistant"}, "output_text", script.text, whole
    for id, name, pieces in script.calls:
        item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        yield item, "function_call_arguments", pieces, {"arguments": "".join(pieces)}


def responses(script):
    response = {"id": "c1", "model": "m", "status": "in_progress", "output": []}
    yield event("created", response=response)
    output = []
    for index, (item, channel, pieces, whole) in enumerate(output_items(script)):
        where = {"output_index": index, "item_id": item["id"]}
        yield event("output_item.added", output_index=index, item=item)
        yield from (event(f"{channel}.delta", delta=piece, **where) for piece in pieces)
        field = "arguments" if "arguments" in whole else "text"
        yield event(f"{channel}.done", **{field: "".join(pieces)}, **where)
        output.append(item | whole)
        yield event("output_item.done", output_index=index, item=output[-1])
    usage = {"input_tokens": 3, "output_tokens": 4}
    final = {"status": "completed", "output": output, "usage": usage}
    yield event("completed", response=response | final)


def parts(*parts, **candidate):
    candidates = [{"content": {"role": "model", "parts": list(parts)}, **candidate}]
    return {"candidates": candidates, "responseId": "c1", "modelVersion": "m"}


def gemini(script):
    yield from (parts({"text": piece, "thought": True}) for piece in script.reasoning)
    yield from (parts({"text": piece}) for piece in script.text)
    for id, name, pieces in script.calls:
        yield parts({"functionCall": {"id": id, "name": name, "args": json.loads("".join(pieces))}})
    usage = {"promptTokenCount": 3, "candidatesTokenCount": 4}
    last = parts({"text": "", "thoughtSignature": "c2ln"}, finishReason="STOP")
    yield last | {"usageMetadata": usage}


WRITERS = {
    "openai-chat": chat,
    "anthropic": anthropic,
    "openai-responses": responses,
    "gemini": gemini,
}
SAMPLE = Script(
    ["Hm", ", yes."],
    ["café ", "☕ 🌊"],
    [("a", "f", ['{"x":', '"é"}']), ("b", "f", ["{}"])],
)


def sample(dialect):
    return frames(
        *(
            json.dumps(p, ensure_ascii=False) if p != "[DONE]" else p
            for p in WRITERS[dialect](SAMPLE)
        )
    )
