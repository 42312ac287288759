"""What providers refuse in a request, as one strict checker for each format.

Each takes messages, and returns the texts of the assistant and the names of its calls.
"""

import json
import re


def _arguments(text):
    assert isinstance(json.loads(text, parse_constant=int), dict)


def _ids(ids, longest):
    assert len(ids) == len(set(ids)) and all(id and len(id) <= longest for id in ids)


def chat(messages):
    waiting, ids, texts, names = [], [], [], []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0) and message["content"]
            continue
        calls = message.get("tool_calls", [])
        assert not waiting and (message["content"] or calls or message.get("refusal"))
        for call in calls:
            if call["type"] == "function":
                _arguments(call["function"]["arguments"])
            names.append(call[call["type"]]["name"])
        waiting = [call["id"] for call in calls]
        ids += waiting
        texts += [message["content"] or ""] if message["role"] == "assistant" else []
    _ids(ids, 40)
    assert not waiting
    return "".join(texts), names


def anthropic(messages):
    waiting, ids, texts, names, role = [], [], [], [], None
    for message in messages:
        blocks = message["content"]
        assert blocks and message["role"] != role and "thinking" not in blocks[-1]["type"]
        assert [block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting
        assert sum(block["type"] == "tool_result" for block in blocks) == len(waiting)
        role, waiting = message["role"], []
        for block in blocks:
            if block["type"] == "tool_use":
                assert isinstance(block["input"], dict) and re.fullmatch(r"[\w-]+", block["id"])
                waiting.append(block["id"])
                names.append(block["name"])
            assert block.get("signature") or block["type"] != "thinking"
            assert block.get("content") or block["type"] != "tool_result"
            assert block.get("text", "a").strip()
            texts += [block.get("text", "")] if role == "assistant" else []
        ids += waiting
    _ids(ids, 64)
    assert not waiting
    return "".join(texts), names


def responses(items):
    waiting, ids, texts, names = [], [], [], []
    for item, after in zip(items, [*items[1:], {"role": "user"}], strict=True):
        kind = item.get("type", "message")
        if kind == "reasoning":
            assert item["id"] and isinstance(item["summary"], list)
            assert after.get("role") != "user" and not after.get("type", "").endswith("output")
        elif kind.endswith("_output"):
            assert item["call_id"] == waiting.pop(0) and item["output"]
        elif kind.endswith("_call"):
            _arguments(item.get("arguments", "{}"))
            waiting.append(item["call_id"])
            ids.append(item["call_id"])
            names.append(item["name"])
        elif item["role"] == "user":
            assert item["content"] and not waiting
        else:
            assert item["content"] and ("id" in item) != isinstance(item["content"], str)
            texts += [p["text"] for p in item["content"]] if "id" in item else [item["content"]]
    _ids(ids, 64)
    assert not waiting
    return "".join(texts), names


def gemini(contents):
    waiting, texts, names, role = [], [], [], None
    for content in contents:
        parts = content["parts"]
        assert parts and content["role"] != role and not parts[-1].get("thought")
        answers = [part["functionResponse"] for part in parts[: len(waiting)]]
        assert [(answer.get("id"), answer["name"]) for answer in answers] == waiting
        assert sum("functionResponse" in part for part in parts) == len(waiting)
        assert all(part.get("text") != "" or "thoughtSignature" in part for part in parts)
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        assert all(isinstance(call.get("args", {}), dict) for call in calls)
        role, waiting = content["role"], [(call.get("id"), call["name"]) for call in calls]
        names += [name for _, name in waiting]
        texts += [p.get("text", "") for p in parts if role == "model" and not p.get("thought")]
    assert not waiting
    return "".join(texts), names


CHECKERS = {
    "openai-chat": chat,
    "anthropic": anthropic,
    "openai-responses": responses,
    "gemini": gemini,
}
