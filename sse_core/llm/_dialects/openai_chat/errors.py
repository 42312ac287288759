"""OpenAI's words for an error, which chat and Responses share."""

from ..._model.categories import CATEGORIES
from ..._model.items import Error
from ..._model.json import JsonObject
from ..._write.provider import marked

_CODES = {
    "rate_limit": "rate_limit_exceeded",
    "quota": "insufficient_quota",
    "overloaded": "server_is_overloaded",
    "context_length": "context_length_exceeded",
    "content_filter": "content_filter",
    "auth": "invalid_api_key",
}
_TYPES = {"rate_limit": "rate_limit_error", "quota": "insufficient_quota"}
# Its narrower words, by how they begin.
_OWN = (
    *("invalid_image", "invalid_base64", "invalid_prompt", "invalid_value", "invalid_type"),
    *("unsupported_", "image_", "empty_image", "failed_to_download", "missing_required", "model_"),
    *("unknown_parameter", "string_above", "data_residency", "vector_store", "slow_down"),
    *("bio_policy", "misalignment_policy", "content_policy", "billing_hard", "billing_not"),
)


def code_for(error: Error) -> str | None:
    """None if neither the error's code nor its category is one that OpenAI has a word for."""
    if isinstance(error.code, str) and error.code.startswith(_OWN):
        return error.code
    if error.status == 403:
        return "permission_denied" if error.category == "auth" else _CODES.get(error.category)
    return _CODES.get(error.category)


def type_for(error: Error) -> str:
    is_the_clients = CATEGORIES[error.category].status < 500
    return _TYPES.get(error.category, "invalid_request_error" if is_the_clients else "server_error")


def body_for(error: Error) -> JsonObject:
    code, kind = code_for(error) or error.code, type_for(error)
    kind = "unknown_error" if error.category == "unknown" else kind
    return {
        "error": marked(
            {"message": error.message, "type": kind, "param": None, "code": code}, error
        )
    }
