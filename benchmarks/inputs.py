"""Seeded streams with the shape of real traffic: one token per message, in its usual envelope."""

import json
import random
import re
import string
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
TOKENS = 5000
WORDS = ["the", "of", "and", "to", "a", "in", "is", "that", "tide", "answer", "because", "function"]
RARE = ["\n\n", ",", ".", '"', " café", " —", " 潮", " 🌊"]


def tokens(count: int) -> list[str]:
    rng = random.Random(1)
    return [
        rng.choice(RARE) if rng.random() < 0.1 else f" {rng.choice(WORDS)}" for _ in range(count)
    ]


def arguments(size: int) -> str:
    """A tool's arguments that write one file."""
    return json.dumps({"path": "a.md", "body": "".join(tokens(size))[:size]}, ensure_ascii=False)


def noise(rng: random.Random, size: int) -> str:
    return "".join(rng.choices(string.ascii_letters + string.digits, k=size))


def chat(text: list[str], rng: random.Random) -> Iterator[Json]:
    envelope = {
        "id": f"chatcmpl-{noise(rng, 29)}",
        "object": "chat.completion.chunk",
        "created": 1780000000,
        "model": "model-5-mini-2026-01-01",
        "service_tier": "default",
        "system_fingerprint": f"fp_{noise(rng, 10)}",
    }

    def chunk(delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        padding = noise(rng, rng.randrange(16))
        return envelope | {"choices": [choice], "usage": None, "obfuscation": padding}

    yield chunk({"role": "assistant", "content": "", "refusal": None})
    yield from (chunk({"content": token}) for token in text)
    yield chunk({}, "stop")
    yield envelope | {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": len(text)}}


def anthropic(text: list[str], rng: random.Random) -> Iterator[Json]:
    usage = {"input_tokens": 9, "output_tokens": len(text)}
    message = {"id": f"msg_{noise(rng, 24)}", "type": "message", "role": "assistant", "model": "m"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for token in text:
        delta = {"type": "text_delta", "text": token}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def responses(text: list[str], rng: random.Random) -> Iterator[Json]:
    response = {"id": f"resp_{noise(rng, 50)}", "object": "response", "model": "m", "output": []}
    item = {"id": f"msg_{noise(rng, 50)}", "type": "message", "role": "assistant", "content": []}
    where = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    yield {"type": "response.created", "response": response | {"status": "in_progress"}}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    for number, token in enumerate(text):
        delta = {"delta": token, "logprobs": [], "obfuscation": noise(rng, rng.randrange(16))}
        yield {"type": "response.output_text.delta", "sequence_number": number, **where, **delta}
    yield {"type": "response.output_text.done", **where, "text": "".join(text)}
    item = item | {"content": [{"type": "output_text", "text": "".join(text), "annotations": []}]}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    final = {"status": "completed", "output": [item]}
    yield {"type": "response.completed", "response": response | final}


def gemini(text: list[str], rng: random.Random) -> Iterator[Json]:
    envelope = {"modelVersion": "model-3-flash", "responseId": noise(rng, 23)}
    for number, token in enumerate(text, 1):
        candidate = {"content": {"parts": [{"text": token}], "role": "model"}, "index": 0}
        ending = {"finishReason": "STOP"} if number == len(text) else {}
        usage = {
            "promptTokenCount": 9,
            "candidatesTokenCount": number,
            "totalTokenCount": 9 + number,
            "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 9}],
        }
        yield {"candidates": [candidate | ending], "usageMetadata": usage} | envelope


WRITERS = {
    "openai-chat": chat,
    "anthropic": anthropic,
    "openai-responses": responses,
    "gemini": gemini,
}


def generate(dialect: str, count: int = TOKENS) -> bytes:
    frames = []
    for payload in WRITERS[dialect](tokens(count), random.Random(2)):
        name = f"event: {payload['type']}\n" if "type" in payload else ""
        frames.append(
            f"{name}data: {json.dumps(payload, ensure_ascii=False, separators=(',', ':'))}\n\n"
        )
    body = "".join(frames) + ("data: [DONE]\n\n" if dialect == "openai-chat" else "")
    return (body.replace("\n", "\r\n") if dialect == "gemini" else body).encode()


def spellings() -> dict[str, bytes]:
    """The same chat reply in each way that servers spell SSE."""
    plain = generate("openai-chat")
    numbered = (b"id: %d\n%b" % pair for pair in enumerate(by_message(plain)))
    return {
        "LF": plain,
        "CRLF": plain.replace(b"\n", b"\r\n"),
        "names": generate("anthropic"),
        "ids": b"".join(numbered),
        "no space": plain.replace(b"data: ", b"data:"),
    }


def by_message(body: bytes) -> list[bytes]:
    if body.startswith(b"{"):
        return body.splitlines(keepends=True)
    if not body.startswith(b"\0"):
        return re.findall(rb"(?s).+?(?:\r?\n\r?\n|\Z)", body)
    frames, start = [], 0
    while size := int.from_bytes(body[start : start + 4], "big"):
        frames.append(body[start : start + size])
        start += size
    return frames


def chunkings(body: bytes) -> dict[str, list[bytes]]:
    blocks = [body[i : i + 2**14] for i in range(0, len(body), 2**14)]
    return {"one per chunk": by_message(body), "16 KiB chunks": blocks}
