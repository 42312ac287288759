"""One file per wire format. The whole package is private."""

from .._dialect import Dialect
from . import _anthropic, _gemini, _openai_chat, _openai_responses

DIALECTS: dict[str, type[Dialect]] = {
    "openai-chat": _openai_chat.OpenAiChat,
    "anthropic": _anthropic.Anthropic,
    "openai-responses": _openai_responses.OpenAiResponses,
    "gemini": _gemini.Gemini,
}
