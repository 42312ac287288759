"""The providers' finish reasons. A word means the same in any format, and in any case.

A finish reason ends nothing yet: usage and even content may follow it. So may the provider's own
message, after a reason that reports a failure.
"""

from .._events import Error
from .budget import RECORD, Budget

_NEUTRAL = {
    "stop": "stop end_turn stop_sequence completed complete eos eos_token",
    "length": """length max_tokens max_output_tokens model_length model_context_window_exceeded
        continuation""",
    "tool_calls": "tool_calls tool_call tool_use function_call requires_action",
    "content_filter": """content_filter content_filtered refusal sensitive guardrail_intervened
        safety recitation blocklist prohibited_content spii language escalation model_armor
        image_safety image_prohibited_content image_recitation""",
}
_REASONS = {word: reason for reason, words in _NEUTRAL.items() for word in words.split()}

_FAILURES = {
    *("error", "failed", "cancelled", "timeout"),
    *("abort", "repetition"),  # vLLM
    *("aborted", "insufficient_system_resource"),  # DeepSeek
    "network_error",  # Z.AI
    *("schema_enforcement_failed", "server_timeout"),  # Anthropic
    *("malformed_function_call", "unexpected_tool_call", "too_many_tool_calls"),  # Gemini
    *("malformed_response", "missing_thought_signature", "no_image", "pup_limited_disabled"),
    *("malformed_model_output", "malformed_tool_use"),  # Bedrock
}


def neutral_reason(word: str) -> str:
    return _REASONS.get(word.lower(), word)


def is_failure(word: str) -> bool:
    return word.lower() in _FAILURES


class Reasons:
    """How each choice has finished so far."""

    def __init__(self, budget: Budget) -> None:
        self.neutral: dict[int, str | None] = {0: None}
        self.word: str | None = None  # the provider's own, for choice 0
        self.failure: Error | None = None
        self._budget = budget

    def add(self, choice: int, reason: str | None, word: str | None, detail: str) -> None:
        """With no reason, only note that the choice exists."""
        if choice not in self.neutral:
            self._budget.spend(RECORD)
            self.neutral[choice] = None
        if not reason:
            return
        self._budget.spend(len(reason) - len(self.neutral[choice] or ""))
        self.neutral[choice] = reason
        self.word = self.word if choice else word
        if is_failure(reason):
            message = f'the provider ended the reply with the reason "{word or reason}"'
            message += f": {detail}" if detail else ""
            self.failure = Error("provider", message, word or reason)
