"""A short agent: stream a reply, run the tools it calls, send the results back, and repeat.

Ctrl-C stops a reply or a tool. You can then say something else, and the conversation goes on.
"""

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
from sse_core.llm import History, PartialJson, ToolCall, ToolCallDelta, ToolCallEnd, ToolResult
from sse_core.transports import LlmEventStream, sse_event_stream

MOST_TURNS = 5
FORMATS = ["openai-chat", "anthropic", "openai-responses", "gemini"]
WEATHER: dict[str, Any] = {
    "name": "get_weather",
    "description": "Today's weather in a city",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    },
}


def run_tool(call: ToolCall) -> ToolResult:
    """A model may call anything with anything, so a bad call gets an answer too."""
    if not call.complete:
        return ToolResult(call, "The call was cut off or damaged, and did not run.", failed=True)
    if call.name != WEATHER["name"]:
        return ToolResult(call, f"There is no tool named {call.name}.", failed=True)
    try:
        forecast = {"city": call.json()["city"], "sky": "clear (a made-up forecast)"}
    except (ValueError, KeyError, TypeError):
        return ToolResult(call, 'The arguments must be JSON with a "city".', failed=True)
    return ToolResult(call, json.dumps(forecast, ensure_ascii=False))


def request_for(format: str, model: str, history: History) -> tuple[str, dict[str, Any]]:
    """The path and the body. `History` gives the messages, and the rest is ours."""
    messages, body = history.to_messages(format), {"model": model, "stream": True}
    if format == "anthropic":
        tool = {key.replace("parameters", "input_schema"): WEATHER[key] for key in WEATHER}
        return "/messages", body | {"messages": messages, "tools": [tool], "max_tokens": 1024}
    if format == "openai-responses":
        return "/responses", body | {"input": messages, "tools": [{"type": "function", **WEATHER}]}
    if format == "gemini":
        path = f"/models/{model}:streamGenerateContent?alt=sse"
        return path, {"contents": messages, "tools": [{"functionDeclarations": [WEATHER]}]}
    tools = [{"type": "function", "function": WEATHER}]
    return "/chat/completions", body | {"messages": messages, "tools": tools}


def show(stream: LlmEventStream, pool: Executor) -> dict[ToolCall, Future[ToolResult]]:
    """Print a reply as it comes, and return the tools that were started on the way."""
    printer, started = Printer(), {}
    views: defaultdict[int, PartialJson] = defaultdict(PartialJson)
    for item in stream.items():
        match item:
            case ToolCallDelta(index, arguments):
                with suppress(ValueError):  # the call will not be complete, and is answered later
                    for path, text in views[index].feed(arguments):
                        printer.write(".".join(map(str, path)), text)
            case ToolCallEnd(call=call) if call.complete:
                # The reply may still fail, so only a tool without side effects may start now.
                started[call] = pool.submit(run_tool, call)
            case _:
                printer.show(item)
    return started


def answer(history: History, url: str, args: argparse.Namespace, pool: Executor) -> None:
    for _ in range(MOST_TURNS):
        path, body = request_for(args.format, args.model, history)
        with sse_event_stream(post(url, args.key, body, path)) as stream:
            try:
                started = show(stream, pool)
            finally:
                history.add(stream.reply)  # however it ended
            reply = stream.collect()  # raises if the last event was an Error
        if not reply.tool_calls:
            return
        for call in reply.tool_calls:  # a call that was corrected since its end is another call
            history.add(result := started[call].result() if call in started else run_tool(call))
            say(f"  result:    {result.output}")
    sys.exit(f"Error: still calling tools after {MOST_TURNS} turns")


def next_question() -> str:
    try:
        return input("\nStopped. Say something else, or press Enter to quit: ").strip()
    except (EOFError, KeyboardInterrupt):
        return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="What is the weather in São Paulo?")
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0], help="the server's API")
    args = server_arguments(parser)
    history, question = History(), args.question
    with standin.serve(args.base_url) as url, ThreadPoolExecutor() as pool:
        while question:
            history.add(question)
            try:
                answer(history, url, args, pool)
                question = ""
            except KeyboardInterrupt:
                question = next_question()
            except (SseError, OSError) as exc:
                sys.exit(f"Error: {exc}")


if __name__ == "__main__":
    main()
