"""A short agent: stream a reply, run the tools it calls, send the results back, and repeat."""

import argparse
import json
import sys
from typing import Any

import standin
from common import Printer, post, say, server_arguments

from sse_core import SseError
from sse_core.llm import Reply, ToolCall
from sse_core.transports import sse_event_stream

MOST_TURNS = 5
WEATHER = {
    "name": "get_weather",
    "description": "Today's weather in a city",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    },
}


def run_tool(call: ToolCall) -> str:
    """A model may call anything with anything, so a bad call gets an answer too."""
    if call.name != WEATHER["name"]:
        return f"error: there is no tool named {call.name}"
    try:
        city = call.json()["city"]
    except (ValueError, KeyError, TypeError):
        return 'error: the arguments must be JSON with a "city"'
    return json.dumps({"city": city, "sky": "clear (a made-up forecast)"}, ensure_ascii=False)


def ask(base_url: str, key: str, model: str, messages: list[dict[str, Any]]) -> Reply:
    tools = [{"type": "function", "function": WEATHER}]
    request = {"model": model, "messages": messages, "tools": tools, "stream": True}
    printer = Printer()
    with sse_event_stream(post(base_url, key, request), keep_output=True) as stream:
        for event in stream:
            printer.show(event)
        return stream.collect()  # raises if the last event was an Error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="What is the weather in São Paulo?")
    args = server_arguments(parser)
    messages: list[dict[str, Any]] = [{"role": "user", "content": args.question}]
    with standin.serve(args.base_url) as base_url:
        for _ in range(MOST_TURNS):
            try:
                reply = ask(base_url, args.key, args.model, messages)
            except (SseError, OSError) as exc:
                sys.exit(f"Error: {exc}")
            if not reply.tool_calls:
                return
            messages += reply.to_messages()
            for call in reply.tool_calls:
                result = run_tool(call)
                say(f"  result:    {result}")
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    sys.exit(f"Error: still calling tools after {MOST_TURNS} turns")


if __name__ == "__main__":
    main()
