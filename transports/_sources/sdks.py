"""What the clients and the providers' SDKs give and raise. Imports none of them."""

import json
from typing import Any

from sse_core import HttpStatusError


def client_of(source: object) -> str | None:
    """The client whose response this is."""
    for cls in type(source).__mro__:
        if cls.__name__ in ("Response", "ClientResponse"):
            package = cls.__module__.partition(".")[0]
            if package in ("requests", "aiohttp", "httpx", "httpx2"):
                return package.removesuffix("2")
    return None


def response_in(source: object) -> Any:
    """The httpx response under an SDK's stream, or None. Its bytes say more than its objects."""
    for name in ("response", "http_response", "_response"):  # the last is in openai's helpers
        if client_of(response := getattr(source, name, None)) == "httpx":
            return response
    return None


def refused_response(exc: Exception) -> Any:
    """The response for which a client's `raise_for_status` hook has raised. Raises any other."""
    response: Any = getattr(exc, "response", None)
    if not client_of(response) or response.status_code < 300 or "Redirects" in type(exc).__name__:
        raise exc
    return response


def error_payload(exc: Exception) -> dict[str, Any] | None:
    """Where an SDK has raised for a provider's error in the stream, that error as a payload.

    Some send their request only at the first read, so this raises for a bad status.
    """
    found: Any = exc
    classes = {f"{cls.__module__.partition('.')[0]}.{cls.__name__}" for cls in type(exc).__mro__}
    if "botocore.EventStreamError" in classes:
        error = found.response.get("Error", {})
        return {"error": {"message": error.get("Message") or str(exc), "code": error.get("Code")}}
    if "ollama.ResponseError" in classes:
        status, headers, payload = found.status_code, {}, {"error": found.error}
    elif "cohere.ApiError" in classes:
        status, headers, payload = found.status_code, found.headers, found.body
    elif "google.APIError" in classes:
        status = getattr(found.response, "status_code", getattr(found.response, "status", 200))
        headers, payload = getattr(found.response, "headers", {}), found.details
    else:
        return None
    if (status or 0) >= 300:
        raise HttpStatusError(
            status, headers or {}, json.dumps(payload, default=str).encode()
        ) from exc
    return {"error": payload or str(exc)}
