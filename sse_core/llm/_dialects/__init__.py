"""Stage 3: what the payloads of each wire format say. A dialect knows no framing.

A dialect says what its format says, in terms of parts, and nothing more. What follows from that,
such as when a call is complete or how much may be held, is for the parts stage.

This file tells the formats apart, so that a dialect need be imported only when it is used.
"""

from typing import Literal

from .._model.items import EVENT_TAGS
from .._model.json import JsonObject, as_object, as_text, count
from .._read.dialect import Dialect, Recogniser

DialectName = Literal[
    "auto",
    "openai-chat",
    "anthropic",
    "openai-responses",
    "gemini",
    "bedrock-converse",
    "ollama",
    "cohere",
    "gemini-interactions",
    "events",
]


def _is_chat(payload: JsonObject, kind: str) -> bool:
    return (
        "choices" in payload
        or as_text(payload.get("object")).startswith("chat.completion")
        or count(payload, "usage.prompt_tokens", "usage.completion_tokens") is not None
    )


def _is_anthropic(payload: JsonObject, kind: str) -> bool:
    if payload.get("type") == "message":
        return "stop_reason" in payload
    subject, _, step = kind.rpartition("_")
    return subject in ("message", "content_block") and step in ("start", "delta", "stop")


def _is_responses(payload: JsonObject, kind: str) -> bool:
    return kind.startswith("response.") or payload.get("object") == "response"


def _is_gemini(payload: JsonObject, kind: str) -> bool:
    chunk = as_object(payload.get("response"))
    keys = ("candidates", "promptFeedback", "usageMetadata")
    return any(key in payload or key in chunk for key in keys)


def _is_converse(payload: JsonObject, kind: str) -> bool:
    names = ("messageStart", "contentBlockStart", "contentBlockDelta", "messageStop")
    is_whole = "stopReason" in payload and "output" in payload
    return is_whole or any(name == kind or name in payload for name in names)


def _is_ollama(payload: JsonObject, kind: str) -> bool:
    has_content = isinstance(payload.get("message"), dict) or "response" in payload
    return has_content and (isinstance(payload.get("done"), bool) or "done_reason" in payload)


def _is_cohere(payload: JsonObject, kind: str) -> bool:
    subject, _, step = kind.rpartition("-")
    is_named = subject in ("message", "content", "tool-call", "tool-plan")
    return is_named and step in ("start", "delta", "end") and isinstance(payload.get("delta"), dict)


def _is_interactions(payload: JsonObject, kind: str) -> bool:
    kind = as_text(payload.get("event_type")) or kind
    return kind.startswith(("interaction.", "step.")) or payload.get("object") == "interaction"


def _is_event(payload: JsonObject, kind: str) -> bool:
    """Other formats use some of these tags too, but not with these fields."""
    field = {"stream_start": "model", "done": "finish_reason", "error": "kind"}.get(kind, "choice")
    return kind in EVENT_TAGS and field in payload


RECOGNISERS: dict[str, Recogniser] = {
    "openai-chat": _is_chat,
    "anthropic": _is_anthropic,
    "openai-responses": _is_responses,
    "gemini": _is_gemini,
    "bedrock-converse": _is_converse,
    "ollama": _is_ollama,
    "cohere": _is_cohere,
    "gemini-interactions": _is_interactions,
    "events": _is_event,
}


def candidates_for(dialect: str) -> dict[str, Recogniser]:
    """The formats that a reply may be in, for the option `dialect`."""
    if dialect != "auto" and dialect not in RECOGNISERS:
        names = list(RECOGNISERS)
        raise ValueError(f"dialect must be 'auto', a function or one of {names}, not {dialect!r}")
    return RECOGNISERS if dialect == "auto" else {dialect: RECOGNISERS[dialect]}


def load_dialect(name: str) -> type[Dialect]:
    """By import statements, which tools that freeze a program can follow."""
    match name:
        case "openai-chat":
            from .openai_chat.read import OpenAiChat

            return OpenAiChat
        case "anthropic":
            from .anthropic.read import Anthropic

            return Anthropic
        case "openai-responses":
            from .openai_responses.read import OpenAiResponses

            return OpenAiResponses
        case "gemini":
            from .gemini.read import Gemini

            return Gemini
        case "bedrock-converse":
            from .bedrock_converse import BedrockConverse

            return BedrockConverse
        case "ollama":
            from .ollama import Ollama

            return Ollama
        case "cohere":
            from .cohere import Cohere

            return Cohere
        case "gemini-interactions":
            from .gemini_interactions import GeminiInteractions

            return GeminiInteractions
        case "events":
            from .events.read import Events

            return Events
    raise KeyError(name)
