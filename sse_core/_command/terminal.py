"""The command's two outputs."""

import sys

from .._text import escape_controls


def write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def warn(problem: str) -> None:
    print(f"sse-core: {escape_controls(problem)}", file=sys.stderr)
