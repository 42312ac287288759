"""A short agent: stream a reply, run the tools it calls, send the results back, and repeat."""

import argparse
import json
import sys
from collections import defaultdict
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import standin
from common import Printer, post, say, server_arguments

from sse_core import SseError
from sse_core.llm import PartialJson, ToolCall, ToolCallDelta, ToolCallEnd
from sse_core.transports import LlmEventStream, sse_event_stream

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
    if not call.complete:
        return "error: the call was cut off or damaged, and did not run"
    if call.name != WEATHER["name"]:
        return f"error: there is no tool named {call.name}"
    try:
        city = call.json()["city"]
    except (ValueError, KeyError, TypeError):
        return 'error: the arguments must be JSON with a "city"'
    return json.dumps({"city": city, "sky": "clear (a made-up forecast)"}, ensure_ascii=False)


def take_turn(stream: LlmEventStream, pool: Executor) -> list[dict[str, Any]]:
    """Show a reply, and return its turn and its calls' results. With no calls, return nothing."""
    printer = Printer()
    views: defaultdict[int, PartialJson] = defaultdict(PartialJson)
    started: dict[ToolCall, Future[str]] = {}
    for item in stream.items():
        match item:
            case ToolCallDelta(index, arguments):
                with suppress(ValueError):  # the call will not be complete, and is answered below
                    for path, text in views[index].feed(arguments):
                        printer.write(".".join(map(str, path)), text)
            case ToolCallEnd(call=call) if call.complete:
                # The reply may still fail, so only a tool without side effects may start now.
                started[call] = pool.submit(run_tool, call)
            case _:
                printer.show(item)
    reply = stream.collect()  # raises if the last event was an Error
    results = []
    for call in reply.tool_calls:  # a call that was corrected since its end is another call
        result = started[call].result() if call in started else run_tool(call)
        say(f"  result:    {result}")
        results.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return [*reply.to_messages(), *results] if results else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="What is the weather in São Paulo?")
    args = server_arguments(parser)
    messages: list[dict[str, Any]] = [{"role": "user", "content": args.question}]
    tools = [{"type": "function", "function": WEATHER}]
    request = {"model": args.model, "messages": messages, "tools": tools, "stream": True}
    with standin.serve(args.base_url) as base_url, ThreadPoolExecutor() as pool:
        for _ in range(MOST_TURNS):
            try:
                response = post(base_url, args.key, request)
                with sse_event_stream(response, keep_output=True) as stream:
                    added = take_turn(stream, pool)
            except (SseError, OSError) as exc:
                sys.exit(f"Error: {exc}")
            if not added:
                return
            messages += added
    sys.exit(f"Error: still calling tools after {MOST_TURNS} turns")


if __name__ == "__main__":
    main()
