"""Show a streamed LLM reply or SSE feed: `curl -N ... | sse-core`, or `sse-core capture.sse`."""

import argparse
import io
import json
import logging
import os
import sys
from pathlib import Path
from typing import Any, get_args

from .. import SseError, __version__
from .._text import excerpt
from .._twins import IS_NATIVE
from ..llm import LlmDecoder
from ..llm._dialects import RECOGNISERS
from ..llm._encoder import WrittenDialect
from .capture import Capture
from .check import check
from .feed import show_messages
from .reply import show_reply
from .terminal import warn, write


def main() -> int:
    """Run the command. Exits with 1 if the stream failed, and 2 if it could not be read."""
    args = _arguments()
    logging.basicConfig(format="sse-core: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with open(sys.stdin.fileno() if args.file == "-" else args.file, "rb") as file:
            if args.check:
                return int(check(Capture(file)))
            problem = _show(Capture(file), args)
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
        if args.check:  # a capture that cannot be read at all
            write(f"line 1: {problem}\n")
            return 1
    return _complain(problem, 1) if problem else 0


def _show(capture: Capture, args: argparse.Namespace) -> str | None:
    """Return the problem, if there is one."""
    if args.messages:
        problem = show_messages(capture, args.json, args.strict)
    else:
        problem = show_reply(
            capture,
            LlmDecoder(args.dialect, text_tools=args.tools),
            args.json,
            args.to,
            args.strict,
        )
    if 200 <= capture.status < 300:
        return problem
    return f"HTTP {capture.status}" + (f": {problem}" if problem and not capture.is_blank else "")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="sse-core", description=__doc__)
    add = parser.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="a capture (default: standard input)")
    add("--json", action="store_true", help="print one JSON object per line")
    add("--messages", action="store_true", help="print the SSE messages, not an LLM reply")
    add("--check", action="store_true", help="list what a browser or an SDK would misread")
    add("--strict", action="store_true", help="fail if a payload, a call or a message is not whole")
    add("--dialect", choices=["auto", *RECOGNISERS], default="auto", help="force a wire format")
    add("--to", choices=get_args(WrittenDialect), help="convert the reply to this wire format")
    add(
        "--tools",
        type=_tools_in,
        metavar="FILE",
        help="a request or its list of tools, as JSON: read calls that were written as text",
    )
    scanner = "C" if IS_NATIVE else "Python"
    add("--version", action="version", version=f"sse-core {__version__} ({scanner} scanner)")
    args = parser.parse_args()
    if args.to and (args.json or args.messages):
        parser.error("--to goes with neither --json nor --messages")
    if args.check and (args.json or args.messages or args.to):
        parser.error("--check goes with none of --json, --messages and --to")
    if args.messages and args.tools is not None:
        parser.error("--tools does not go with --messages")
    return args


def _tools_in(path: str) -> Any:
    from ..llm._read.filters.text_tools.schemas import schemas_of

    try:
        found = json.loads(Path(path).read_bytes())
        tools = found.get("tools", found) if isinstance(found, dict) else found
        schemas_of(tools)
    except (OSError, ValueError, TypeError, RecursionError) as exc:
        raise argparse.ArgumentTypeError(excerpt(f"{path}: {exc}")) from None
    return tools


def _complain(problem: str, status: int) -> int:
    warn(problem)
    return status
