"""What kind of failure an error is. One rule serves a bad status and an error in mid-stream.

A body may have several words for its failure, such as a code, a type and a status. The narrowest
that we know decides. The message is asked only where they are too broad to tell, as when a prompt
that is too long comes as a plain 400, and only for phrases that providers are known to use.

The words are from OpenAI (its SDK, and help article 6614457 for spend limits), Anthropic (its SDK
and errors page), Google (ai.google.dev/gemini-api/docs/api-errors, and gRPC's statuses), botocore,
and the error bodies of Groq, DeepSeek, llama.cpp, vLLM and LiteLLM.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Category(NamedTuple):
    status: int
    retryable: bool
    codes: str = ""  # the providers' words for it, in lower case


CATEGORIES = {
    "rate_limit": Category(
        429,
        True,
        """rate_limit_exceeded rate_limit_error rate_limited ratelimiterror too_many_requests
        resource_exhausted throttlingexception""",
    ),
    "quota": Category(
        429,
        False,
        """insufficient_quota billing_error billing_hard_limit_reached billing_not_active
        insufficient_credits payment_required servicequotaexceededexception quota_exceeded
        credit_balance_exhausted organization_spend_limit_exceeded project_spend_limit_exceeded
        organization_usage_limit_exceeded api_key_spend_limit_exceeded usage_limit_reached
        enforced_spend_limit_reached budget_exceeded""",
    ),
    "overloaded": Category(
        503,
        True,
        """overloaded_error server_is_overloaded slow_down unavailable unavailable_error
        service_unavailable capacity_exceeded insufficient_system_resource
        serviceunavailableexception modelnotreadyexception""",
    ),
    "context_length": Category(400, False, "context_length_exceeded exceed_context_size_error"),
    "content_filter": Category(
        400,
        False,
        """content_filter content_policy_violation image_content_policy_violation bio_policy
        misalignment_policy_violation safety blocklist prohibited_content image_safety""",
    ),
    "invalid_request": Category(
        400,
        False,
        """invalid_request_error invalid_request invalid_prompt invalid_value invalid_type
        unsupported_parameter unsupported_value unknown_parameter missing_required_parameter
        string_above_max_length model_not_found model_decommissioned data_residency_mismatch
        invalid_image invalid_image_format invalid_base64_image invalid_image_url image_too_large
        image_too_small image_parse_error invalid_image_mode image_file_too_large empty_image_file
        unsupported_image_media_type failed_to_download_image image_file_not_found
        not_found_error request_too_large not_supported_error invalid_argument failed_precondition
        out_of_range not_found badrequesterror notfounderror validationexception
        resourcenotfoundexception parameter_unknown""",
    ),
    "auth": Category(
        401,
        False,
        """invalid_api_key authentication_error permission_error unauthenticated permission_denied
        api_key_invalid accessdeniedexception unrecognizedclientexception authentication""",
    ),
    "server": Category(
        500,
        True,
        """server_error internal_server_error internalservererror api_error timeout_error internal
        deadline_exceeded timeout server_timeout vector_store_timeout internalserverexception
        modelstreamerrorexception modeltimeoutexception modelerrorexception""",
    ),
    "connection": Category(502, True, "network_error"),
    "unknown": Category(502, False),
}
_BY_CODE = {code: name for name, category in CATEGORIES.items() for code in category.codes.split()}
_BY_CODE |= {name: name for name in CATEGORIES}
_BROAD = ("unknown", "invalid_request", "server")
_BY_STATUS = {
    **{401: "auth", 402: "quota", 403: "auth", 408: "connection", 409: "unknown"},
    **{424: "server", 429: "rate_limit", 503: "overloaded", 529: "overloaded"},
    **{498: "overloaded", 499: "connection"},  # Groq's
}
# The words that stand for one status.
_STATUSES = {
    **dict.fromkeys(("permission_error", "permission_denied", "accessdeniedexception"), 403),
    **dict.fromkeys(("not_found_error", "not_found", "notfounderror", "model_not_found"), 404),
    **{"resourcenotfoundexception": 404, "request_too_large": 413},
}
# A category, its phrases, and the broader ones that they narrow down. A rate limit's message
# speaks of tokens and quotas too, so a phrase must not overrule just any code.
_PHRASES = [
    (
        "context_length",
        r"(prompt|input) (is )?too long|maximum (context|prompt|model) length"
        r"|context.(length|size|window|limit).{0,20}(exceed|overflow|too small)"
        r"|(exceed|greater than|longer than).{0,40}(context|(model.s?|input) token limit)"
        r"|input token count.{0,40} exceeds|reduce the length of the messages",
        _BROAD,
    ),
    (
        "quota",
        r"credit balance is too low|insufficient (credits?|balance|funds)|credits are depleted"
        r"|(out of|more|no) credits|(spend(ing)?|usage|budget|credit) (limit|cap)"
        r"|budget.{0,12} exceeded|exceeded.{0,20} budget|free-models-per-day"
        r"|(daily|week(ly)?|month(ly)?).{0,20}(quota|limit|allowance)"
        r"|(quota|allowance|credits|balance).{0,12}(exhausted|used up|depleted)",
        (*_BROAD, "rate_limit", "auth"),
    ),
    ("auth", r"api key not valid|(invalid|incorrect) api key", ("unknown", "invalid_request")),
    (
        "content_filter",
        r"the prompt was blocked|requires moderation|inappropriate content|our safety system"
        r"|content (filter(ing)?|management|moderation|safety)? ?polic|by (the )?content filter",
        (*_BROAD, "auth"),
    ),
    ("overloaded", r"\boverloaded\b|server (is )?busy", ("unknown", "server")),
    ("rate_limit", r"rate.limit(ed| reached| exceeded)|too many requests|\bthrottl", _BROAD),
]
# A limit that passes by itself, whatever else its message calls it.
_SHORT_LIMIT = r"per.(min|second)|\b[rt]pm\b"
# How `Error.from_exception` words a failure that was not the connection's.
_NO_CONNECTION = r"^(provider|malformed)\b|^the reply is empty|max_message_size"
# Where a message quotes a body's own word.
_QUOTED_CODE = r'"(?:code|type|status|reason)": ?"(\w+)"|\[(\w+)\]$'


def category_of(kind: str, code: str | int | None, message: str) -> str:
    """Of an `Error`, which has one code. If the body said more, its message ends in a label."""
    if kind == "truncated":
        return "connection"
    if kind == "malformed":
        return "unknown"
    if (label := re.search(r" \[(\w+)\]$", message[-30:])) and label[1] in CATEGORIES:
        return label[1]
    if kind == "transport" and code is None and not re.search(_NO_CONNECTION, message[:4000]):
        return "connection"
    return category_for([code], message)


def category_for(words: Sequence[str | int | None], message: str, status: int = 0) -> str:
    text = message[:4000].lower()
    named = [*map(_of_code, words), _of_code(status)]
    if 400 <= status < 500:  # so it is not the server's fault, whatever a proxy calls it
        named = [category for category in named if category != "server"]
    quoted = (_of_code(a or b) for a, b in re.findall(_QUOTED_CODE, text))
    named += [category for category in quoted if category not in _BROAD]
    # A spent budget often comes under the word for a rate limit.
    found = min(named, key=lambda it: (it != "quota", it in _BROAD, it == "unknown"))
    for name, phrase, broader in _PHRASES:
        is_told = found in broader and re.search(phrase, text)
        if is_told and not (name == "quota" and re.search(_SHORT_LIMIT, text)):
            return name
    return found


def status_of(category: str, code: str | int | None) -> int:
    named = _number(code) or _STATUSES.get(str(code).lower(), 0)
    return named if 400 <= named < 500 else CATEGORIES[category].status


def _of_code(code: str | int | None) -> str:
    if not 400 <= (status := _number(code)) < 600:
        return _BY_CODE.get(str(code).lower(), "unknown")
    return _BY_STATUS.get(status, "invalid_request" if status < 500 else "server")


def _number(code: str | int | None) -> int:
    if isinstance(code, str):
        return int(code) if re.fullmatch("[0-9]{3}", code) else 0
    return code or 0
