"""Stage 3: what the payloads of each wire format say. A dialect knows no framing."""

from typing import Literal

from .anthropic.read import Anthropic
from .base import Dialect
from .gemini.read import Gemini
from .openai_chat.read import OpenAiChat
from .openai_responses.read import OpenAiResponses

DialectName = Literal["auto", "openai-chat", "anthropic", "openai-responses", "gemini"]

DIALECTS: dict[str, type[Dialect]] = {
    "openai-chat": OpenAiChat,
    "anthropic": Anthropic,
    "openai-responses": OpenAiResponses,
    "gemini": Gemini,
}
