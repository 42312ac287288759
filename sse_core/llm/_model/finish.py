"""How a reply ends. A provider's finish reason means the same in any format, and in any case."""

from msgspec.structs import replace

from .items import Done, Error, StreamStart

CUT = Error("truncated", "the reply is incomplete: it ended with no terminal event")

_NEUTRAL = {
    "stop": "stop end_turn stop_sequence completed complete eos eos_token",
    "length": """length max_tokens max_output_tokens model_length model_context_window_exceeded
        continuation""",
    "incomplete": "incomplete max_messages steered reasoning_deadline_exceeded",
    "tool_calls": "tool_calls tool_call tool_use function_call requires_action",
    "content_filter": """content_filter content_filtered refusal sensitive guardrail_intervened
        safety recitation blocklist prohibited_content spii language escalation model_armor
        image_safety image_prohibited_content image_recitation""",
}
_REASONS = {word: reason for reason, words in _NEUTRAL.items() for word in words.split()}
_CLEAN = ("stop", "tool_calls", "pause_turn", "compaction")  # Anthropic pauses between blocks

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


def failure_for(word: str, detail: str = "") -> Error:
    message = f'the provider ended the reply with the reason "{word}"'
    return Error("provider", f"{message}: {detail}" if detail else message, word)


def failure_in(done: Done) -> Error | None:
    """A decoder never gives such a `Done`, but one can be made by hand."""
    word = done.finish_reason
    return replace(failure_for(word), usage=done.usage) if word and is_failure(word) else None


def reason_of(done: Done, choice: int) -> str | None:
    return (done.other_finish_reasons or {}).get(choice) if choice else done.finish_reason


def begins_another(start: StreamStart, known_id: str | None) -> bool:
    """Of a start that follows content: that content was cut, unless the start is only repeated."""
    return start.id is None or start.id != known_id


def is_clean(word: str | None) -> bool:
    """Say whether the model is known to have ended its calls itself.

    No reason is clean too, since chat servers leave it out (can1357/oh-my-pi#9433). In a format
    that always has one, the decoder corrects the calls instead.
    """
    return word is None or neutral_reason(word) in _CLEAN
