"""Writing a reply in each wire format, from the providers' documentation."""

import base64
import json
import struct
import zlib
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


def converse_block(index, start, *deltas):
    if start:
        yield {"contentBlockStart": {"contentBlockIndex": index, "start": start}}
    yield from ({"contentBlockDelta": {"contentBlockIndex": index, "delta": d}} for d in deltas)
    yield {"contentBlockStop": {"contentBlockIndex": index}}


def converse(script):
    yield {"messageStart": {"role": "assistant"}}
    thoughts = [*({"text": piece} for piece in script.reasoning), {"signature": "c2ln"}]
    yield from converse_block(0, None, *({"reasoningContent": thought} for thought in thoughts))
    yield from converse_block(1, None, *({"text": piece} for piece in script.text))
    for index, (id, name, pieces) in enumerate(script.calls, 2):
        deltas = ({"toolUse": {"input": piece}} for piece in pieces)
        yield from converse_block(index, {"toolUse": {"toolUseId": id, "name": name}}, *deltas)
    yield {"messageStop": {"stopReason": "tool_use" if script.calls else "end_turn"}}
    yield {"metadata": {"usage": {"inputTokens": 3, "outputTokens": 4, "totalTokens": 7}}}


def ollama(script):
    def line(**message):
        return {
            "model": "m",
            "message": {"role": "assistant", "content": ""} | message,
            "done": False,
        }

    yield from (line(thinking=piece) for piece in script.reasoning)
    yield from (line(content=piece) for piece in script.text)
    for id, name, pieces in script.calls:
        function = {"name": name, "arguments": json.loads("".join(pieces))}
        yield line(tool_calls=[{"id": id, "function": function}])
    yield line() | {"done": True, "done_reason": "stop", "prompt_eval_count": 3, "eval_count": 4}


def cohere(script):
    def step(kind, index, **message):
        return {"type": kind, "index": index, "delta": {"message": message}}

    yield {"type": "message-start", "id": "c1", "delta": {"message": {"role": "assistant"}}}
    for index, (kind, pieces) in enumerate([("thinking", script.reasoning), ("text", script.text)]):
        yield step("content-start", index, content={"type": kind, kind: ""})
        yield from (step("content-delta", index, content={kind: piece}) for piece in pieces)
        yield {"type": "content-end", "index": index}
    for index, (id, name, pieces) in enumerate(script.calls):
        start = {"id": id, "type": "function", "function": {"name": name, "arguments": ""}}
        yield step("tool-call-start", index, tool_calls=start)
        for piece in pieces:
            yield step("tool-call-delta", index, tool_calls={"function": {"arguments": piece}})
        yield {"type": "tool-call-end", "index": index}
    usage = {"tokens": {"input_tokens": 3, "output_tokens": 4}}
    reason = "TOOL_CALL" if script.calls else "COMPLETE"
    yield {"type": "message-end", "delta": {"finish_reason": reason, "usage": usage}}


def interactions(script):
    def step(index, start, *deltas):
        yield {"event_type": "step.start", "index": index, "step": start}
        yield from ({"event_type": "step.delta", "index": index, "delta": d} for d in deltas)
        yield {"event_type": "step.stop", "index": index}

    interaction = {"id": "c1", "model": "m", "status": "in_progress"}
    yield {"event_type": "interaction.created", "interaction": interaction}
    texts = ({"type": "text", "text": piece} for piece in script.reasoning)
    summary = [{"type": "thought_summary", "content": text} for text in texts]
    yield from step(
        0, {"type": "thought"}, *summary, {"type": "thought_signature", "signature": "c2ln"}
    )
    yield from step(
        1, {"type": "model_output"}, *({"type": "text", "text": t} for t in script.text)
    )
    for index, (id, name, pieces) in enumerate(script.calls, 2):
        start = {"type": "function_call", "id": id, "name": name, "arguments": {}}
        yield from step(
            index, start, *({"type": "arguments_delta", "arguments": p} for p in pieces)
        )
    status = "requires_action" if script.calls else "completed"
    final = {"status": status, "usage": {"total_input_tokens": 3, "total_output_tokens": 4}}
    yield {"event_type": "interaction.completed", "interaction": interaction | final}


WRITERS = {
    "openai-chat": chat,
    "anthropic": anthropic,
    "openai-responses": responses,
    "gemini": gemini,
    "bedrock-converse": converse,
    "ollama": ollama,
    "cohere": cohere,
    "gemini-interactions": interactions,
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


def aws_frame(body, raw_headers=b"", **headers):
    for name, value in ({"message_type": "event"} | headers).items():
        name = f":{name.replace('_', '-')}".encode()
        raw_headers += (
            bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value.encode()
        )
    prelude = struct.pack(">II", 16 + len(raw_headers) + len(body), len(raw_headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + raw_headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def as_converse(payloads):
    events = (item for payload in payloads for item in payload.items())
    return b"".join(aws_frame(json.dumps(body).encode(), event_type=name) for name, body in events)


def as_invoke(payloads):
    chunks = ({"bytes": base64.b64encode(json.dumps(p).encode()).decode()} for p in payloads)
    return as_converse({"chunk": chunk} for chunk in chunks)


def as_lines(payloads, **style):
    return "".join(json.dumps(p, ensure_ascii=False, **style) + "\n" for p in payloads).encode()


FRAMINGS = {
    "sse": lambda payloads: frames(*payloads),
    "lines": as_lines,
    "pretty": lambda payloads: as_lines(payloads, indent=1),
    "adjacent": lambda payloads: "".join(map(json.dumps, payloads)).encode(),
    "array": lambda payloads: json.dumps(payloads, indent=1).encode(),
    "aws": as_invoke,
}


def payloads_for(dialect, script=SAMPLE):
    return [payload for payload in WRITERS[dialect](script) if payload != "[DONE]"]
