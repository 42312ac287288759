"""Show a streamed LLM reply or SSE feed: `curl -N ... | sse-core`, or `sse-core capture.sse`."""

import argparse
import io
import json
import logging
import os
import sys
from collections.abc import Iterator

from .. import SseError, SseMessage, SseParser, UnknownLine, encode_message
from .._text import escape_controls, excerpt
from ..llm import Error, LlmDecoder, StreamEvent, event_to_json
from ..llm._dialects import DIALECTS
from .capture import body_of
from .display import Display


def main() -> int:
    """Run the command. Exits with 1 if the stream failed, and 2 if it could not be read."""
    args = _arguments()
    logging.basicConfig(format="sse-core: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with open(sys.stdin.fileno() if args.file == "-" else args.file, "rb") as file:
            chunks = body_of(file)
            if args.messages:
                problem = _show_messages(chunks, args.json)
            else:
                problem = _show_reply(chunks, args.dialect, args.json)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes stdout again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as exc:
        return _complain(f"{args.file}: {exc.strerror}", 2)
    except SseError as exc:
        problem = str(exc)
    return _complain(problem, 1) if problem else 0


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="sse-core", description=__doc__)
    add = parser.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="a capture (default: standard input)")
    add("--json", action="store_true", help="print one JSON object per line")
    add("--messages", action="store_true", help="print the SSE messages, not an LLM reply")
    add("--dialect", choices=["auto", *DIALECTS], default="auto", help="force a wire format")
    return parser.parse_args()


def _show_reply(chunks: Iterator[bytes], dialect: str, as_json: bool) -> str | None:
    display = Display(colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
    try:
        for event in _decode(chunks, LlmDecoder(dialect)):
            _write(
                escape_controls(event_to_json(event)) + "\n" if as_json else display.render(event)
            )
            if isinstance(event, Error):
                code = "" if event.code is None else f" ({event.code})"
                return f"{event.kind}{code}: {event.message}"
    finally:
        _write(display.end_line())
    return None


def _decode(chunks: Iterator[bytes], decoder: LlmDecoder) -> Iterator[StreamEvent]:
    for chunk in chunks:
        decoder.feed(chunk)
        yield from decoder
        if decoder.finished:
            return
    decoder.close()
    yield from decoder


def _show_messages(chunks: Iterator[bytes], as_json: bool) -> str | None:
    shown = False
    stray = ""
    for item in _parse(chunks):
        if isinstance(item, SseMessage):
            shown = True
            _write(escape_controls(_format_message(item, as_json)))
        elif isinstance(item, UnknownLine) and len(stray) < 200:
            stray += item.text + "\n"
    if stray.strip() and not shown:
        return f"the input is not an event stream; it starts: {excerpt(stray)}"
    return None


def _parse(chunks: Iterator[bytes]) -> Iterator[object]:
    parser = SseParser()
    for chunk in chunks:
        parser.feed(chunk)
        yield from parser.items()
    parser.close()
    yield from parser.items()
    yield parser.unfinished  # editors and shells strip a capture's last newlines


def _format_message(message: SseMessage, as_json: bool) -> str:
    if as_json:
        fields = {"event": message.event, "data": message.data, "id": message.id}
        return json.dumps(fields, ensure_ascii=False) + "\n"
    event = None if message.event == "message" else message.event
    return encode_message(message.data, event=event, id=message.id or None).decode()


def _write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def _complain(problem: str, status: int) -> int:
    print(f"sse-core: {escape_controls(problem)}", file=sys.stderr)
    return status
