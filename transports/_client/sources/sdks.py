"""What the clients and the providers' SDKs give and raise. Imports none of them."""

import json
from typing import Any

from .... import HttpStatusError
from ...._errors import RUNS_CALLS_ITSELF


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
    if "continuation" in getattr(getattr(source, "generator", None), "__name__", ""):
        return None  # google-genai goes on in further requests, which only its objects show
    for name in ("response", "http_response", "_response"):  # the last is in openai's helpers
        if client_of(response := getattr(source, name, None)) == "httpx":
            return response
    return None


def refuse_if_it_runs_calls(source: object) -> None:
    """google-genai runs a function before it yields the call, so this must be known beforehand.

    Its stream is a bare generator, and only that generator's arguments tell.
    """
    frame = getattr(source, "gi_frame", None) or getattr(source, "ag_frame", None)
    if not frame or not frame.f_globals.get("__name__", "").startswith("google.genai."):
        return
    found = frame.f_locals
    config = found.get("config") or found.get("parsed_config") or found.get("method_config")
    config = config or getattr(found.get("self"), "_config", None)  # a chat's
    automatic = _setting(config, "automatic_function_calling")
    if _setting(automatic, "disable") or _setting(automatic, "maximum_remote_calls") in (0, 1):
        return
    if any(
        callable(tool) or hasattr(tool, "call_tool") for tool in _setting(config, "tools") or ()
    ):
        raise TypeError(RUNS_CALLS_ITSELF)


def _setting(config: Any, name: str) -> Any:
    """A config is a model, or a dict with its names in either spelling."""
    if not isinstance(config, dict):
        return getattr(config, name, None)
    return {key.replace("_", "").lower(): config[key] for key in config}.get(name.replace("_", ""))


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
