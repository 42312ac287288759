"""What a conversation costs as it grows, and a chat page's request beside pydantic-ai."""

import json
import tracemalloc
from collections.abc import Callable
from functools import cache, partial

from measure import OURS, print_table, race, times

from sse_core.llm import History, UiRequest


def request(turns: int) -> bytes:
    """Each turn has a question, a signed thought, a call with its result, and an answer."""
    messages = []
    for n in range(turns):
        signed = {"anthropic": {"signature": "c2ln" * 100}}
        call = {"toolCallId": f"toolu_{n}", "input": {"city": "Oslo"}, "output": {"sky": "clear"}}
        parts = [
            {"type": "step-start"},
            {"type": "reasoning", "text": "Look it up. " * 20, "providerMetadata": signed},
            {"type": "tool-get_weather", "state": "output-available", **call},
            {"type": "step-start"},
            {"type": "text", "text": "The sky is clear. " * 20, "state": "done"},
        ]
        question = [{"type": "text", "text": "What is the weather in Oslo?"}]
        messages.append({"id": f"u{n}", "role": "user", "parts": question})
        messages.append({"id": f"a{n}", "role": "assistant", "parts": parts})
    return json.dumps({"id": "chat", "trigger": "submit-message", "messages": messages}).encode()


def ours(body: bytes) -> None:
    UiRequest("vercel", json.loads(body)).history.to_messages("anthropic")


def pydantic_ai(body: bytes) -> None:
    """Its last step is private, since it has no public way to a request's messages."""
    import asyncio

    from pydantic_ai.models import ModelRequestParameters
    from pydantic_ai.ui.vercel_ai import VercelAIAdapter

    messages = VercelAIAdapter.load_messages(VercelAIAdapter.build_run_input(body).messages)
    asyncio.run(their_model()._map_message(messages, ModelRequestParameters(), {}))


@cache
def their_model() -> object:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(api_key="none", base_url="http://127.0.0.1:1")  # never called
    return AnthropicModel("claude-sonnet-4-5", provider=provider)


def dropping(function: Callable[[], object]) -> Callable[[], None]:
    return lambda: function() and None


def run(rounds: int) -> None:
    body = request(100)
    ways = {"`json.loads`": json.loads, OURS: ours, "pydantic-ai": pydantic_ai}
    usual = race({name: dropping(partial(way, body)) for name, way in ways.items()}, rounds * 3)
    floor, *others = usual.values()
    row = [floor * 1000, *(times(cost / floor) for cost in others)]
    print_table("100 tool turns, from a page's bytes to Anthropic's messages, in ms", usual, [row])
    rows = []
    for turns in (100, 1000):
        history = UiRequest("vercel", json.loads(request(turns))).history
        steps = {
            "`to_messages`": partial(history.to_messages, "anthropic"),
            "in another format": partial(history.to_messages, "gemini"),
            "`to_json`": history.to_json,
            "`from_json`": partial(History.from_json, history.to_json()),
        }
        usual = race({name: dropping(step) for name, step in steps.items()}, rounds)
        tracemalloc.start()
        steps["`from_json`"]().to_messages("anthropic")
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append([turns, *(cost * 1000 for cost in usual.values()), peak])
    print_table("A history, in ms", ["Turns", *steps, "Peak to load and send, MB"], rows)
