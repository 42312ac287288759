"""One file per wire format. The whole package is private."""

from .._dialect import Dialect
from ._openai_chat import OpenAiChat

DIALECTS: dict[str, type[Dialect]] = {
    "openai-chat": OpenAiChat,
}
