"""A small terminal chat with any OpenAI-compatible server. Type /quit to leave.

The conversation is kept in chatterbox.json in the current folder. The key is read from
OPENAI_API_KEY. Without --base-url, Chatterbox talks to the stand-in, which needs none.
"""

import argparse
import http.client
import io
import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import standin
from common import post, say, server_arguments

from sse_core import SseError
from sse_core.transports import sse_event_stream

HISTORY = Path("chatterbox.json")
Message = dict[str, str]


def load_history() -> list[Message]:
    try:
        history = json.loads(HISTORY.read_bytes())
    except FileNotFoundError:
        return []
    if not isinstance(history, list) or not all(map(is_message, history)):
        raise ValueError('it is not a list of {"role", "content"} objects')
    return history


def is_message(item: object) -> bool:
    return isinstance(item, dict) and all(isinstance(item.get(k), str) for k in ("role", "content"))


def save_history(history: list[Message]) -> None:
    """Write beside the file and rename, so that a crash leaves either the old or the new."""
    target = HISTORY.resolve()
    handle, temporary = tempfile.mkstemp(dir=target.parent, prefix=".chatterbox-")
    try:
        # Half a character, which an earlier file may hold, is written as its JSON escape.
        with open(handle, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(json.dumps(history, ensure_ascii=False, indent=2) + "\n")
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        Path(temporary).unlink(missing_ok=True)


def stream_answer(base_url: str, key: str, model: str, messages: list[Message]) -> str | None:
    """Print the answer as it comes and return it. On a failure, print one line about it."""
    pieces: list[str] = []
    try:
        response = post(base_url, key, {"model": model, "messages": messages, "stream": True})
        with sse_event_stream(response, allow_unfinished=True) as stream:
            for text in stream.text():
                say(text if pieces else f"Chatterbox: {text}", end="")
                pieces.append(text)
        problem = "" if pieces else "the model asked for a tool, and Chatterbox has none"
    except SseError as exc:
        problem = str(exc)
    except (OSError, ValueError, http.client.HTTPException) as exc:
        problem = f"no answer from {base_url}: {getattr(exc, 'reason', exc)}"
    except KeyboardInterrupt:
        problem = "interrupted"
    if pieces:
        say("")
    if problem:
        say(f"Error: {' '.join(problem.split())}")
        return None
    return "".join(pieces)


def chat(base_url: str, key: str, model: str, history: list[Message]) -> None:
    name = input("What is your name? ").strip()
    if name == "/quit":
        return
    say(f"Hello, {name or 'stranger'}! Type /quit to leave.")
    if history:
        say(f"Continuing from {len(history)} saved messages.")
    while (line := input("> ").removesuffix("\r")).strip() != "/quit":
        question = {"role": "user", "content": line}
        # A failed turn is left out whole: many servers refuse two user messages in a row.
        if line.strip() and (answer := stream_answer(base_url, key, model, [*history, question])):
            history += [question, {"role": "assistant", "content": answer}]


def main() -> None:
    args = server_arguments(argparse.ArgumentParser(description=__doc__))
    for console in (sys.stdin, sys.stdout):
        if isinstance(console, io.TextIOWrapper):
            console.reconfigure(errors="replace")
    try:
        history = load_history()
    except (OSError, ValueError, RecursionError) as exc:
        sys.exit(f"Cannot read {HISTORY}: {exc}. It is left as it is; mend it or move it away.")
    try:
        with standin.serve(args.base_url) as base_url, suppress(EOFError, KeyboardInterrupt):
            chat(base_url, args.key, args.model, history)
    finally:
        try:
            save_history(history)
        except OSError as exc:
            sys.exit(f"Cannot save {HISTORY}: {exc}")
    say(f"Goodbye! Saved {len(history)} messages to {HISTORY}.")


if __name__ == "__main__":
    main()
