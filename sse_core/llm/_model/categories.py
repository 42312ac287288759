"""What kind of failure an `Error` is, from its kind, code and message alone.

The code decides. The message is asked only where that code is too broad to tell, as when a prompt
that is too long comes as a plain 400, and only for words that the providers are known to use.
"""

import re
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
        insufficient_credits payment_required servicequotaexceededexception""",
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
        resourcenotfoundexception""",
    ),
    "auth": Category(
        401,
        False,
        """invalid_api_key authentication_error permission_error unauthenticated permission_denied
        api_key_invalid accessdeniedexception unrecognizedclientexception""",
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
        r"|context.length.exceeded|exceeds? (the )?(available |model.s )?context"
        r"|input token count.{0,40} exceeds"
        r"|(greater|longer) than the.{0,20} context length|reduce the length of the messages",
        ("unknown", "invalid_request", "server"),
    ),
    (
        "quota",
        r"credit balance is too low|insufficient (credits|balance)|credits are depleted",
        ("unknown", "invalid_request", "rate_limit", "auth"),
    ),
    ("auth", r"api key not valid|(invalid|incorrect) api key", ("unknown", "invalid_request")),
    ("content_filter", r"the prompt was blocked|requires moderation", ("unknown", "auth")),
    ("overloaded", r"\boverloaded\b|server busy", ("unknown", "server")),
    ("rate_limit", r"rate limit (reached|exceeded)|too many requests", ("unknown",)),
]
# How `Error.from_exception` words a failure that was not the connection's.
_NO_CONNECTION = r"^(provider|malformed)\b|^the reply is empty|max_message_size"
# Where it quotes a body's own code.
_QUOTED_CODE = r'"(?:code|type|status|reason)": ?"(\w+)"|\[(\w+)\]$'


def category_of(kind: str, code: str | int | None, message: str) -> str:
    if kind == "truncated":
        return "connection"
    if kind == "malformed":
        return "unknown"
    text = message[:4000].lower()
    if kind == "transport" and code is None and not re.search(_NO_CONNECTION, text):
        return "connection"
    found = _of_code(code)
    if kind == "transport":
        found = _narrowed(found, [a or b for a, b in re.findall(_QUOTED_CODE, text)])
    told = (
        name for name, phrase, broader in _PHRASES if found in broader and re.search(phrase, text)
    )
    return next(told, found)


def status_of(category: str, code: str | int | None) -> int:
    named = _number(code) or _STATUSES.get(str(code).lower(), 0)
    return named if 400 <= named < 500 else CATEGORIES[category].status


def _of_code(code: str | int | None) -> str:
    if not 400 <= (status := _number(code)) < 600:
        return _BY_CODE.get(str(code).lower(), "unknown")
    return _BY_STATUS.get(status, "invalid_request" if status < 500 else "server")


def _narrowed(by_status: str, codes: list[str]) -> str:
    """OpenAI's type for a bad key is "invalid_request_error", so a broad word says nothing new."""
    named = [category for category in map(_BY_CODE.get, codes) if category]
    narrow = (category for category in named if category not in ("invalid_request", "server"))
    return next(narrow, by_status)


def _number(code: str | int | None) -> int:
    if isinstance(code, str):
        return int(code) if re.fullmatch("[0-9]{3}", code) else 0
    return code or 0
