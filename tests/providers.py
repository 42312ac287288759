"""One loopback server that answers as each provider does, and the SDKs' settings that reach it."""

import json

from wire import SAMPLE, WRITERS, as_converse, as_invoke, as_lines, payloads_for, sample

AWS = "application/vnd.amazon.eventstream"


def named(dialect):
    """The anthropic SDK reads only messages that have an event line."""
    texts = (f"event: {p['type']}\ndata: {json.dumps(p)}\n\n" for p in WRITERS[dialect](SAMPLE))
    return "".join(texts).encode()


ROUTES = {
    "/chat/completions": (sample("openai-chat"), "text/event-stream"),
    "/responses": (named("openai-responses"), "text/event-stream"),
    "/messages": (named("anthropic"), "text/event-stream"),
    ":streamGenerateContent": (sample("gemini"), "text/event-stream"),
    "/converse-stream": (as_converse(payloads_for("bedrock-converse")), AWS),
    "/invoke-with-response-stream": (as_invoke(payloads_for("anthropic")), AWS),
    "/api/chat": (as_lines(payloads_for("ollama")), "application/x-ndjson"),
    "/v2/chat": (named("cohere"), "text/event-stream"),
}


def answer(exchange):
    body, kind = next(found for route, found in ROUTES.items() if route in exchange.path)
    exchange.respond(body, content_type=kind)


def environment(url):
    """Dummy keys, so that no SDK looks for credentials."""
    url = url.rstrip("/")
    places = (
        "OPENAI_BASE_URL ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL AWS_ENDPOINT_URL OLLAMA_HOST"
    )
    keys = "OPENAI_API_KEY ANTHROPIC_API_KEY GOOGLE_API_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY"
    return {
        **dict.fromkeys(places.split(), url),
        **dict.fromkeys(keys.split(), "none"),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
