"""What the examples share: a request, and printing a model's words safely."""

import re

from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    ReasoningDelta,
    StreamEvent,
    ToolCallDelta,
    ToolCallStart,
)

REQUEST = {
    "model": "standin-tools",
    "messages": [{"role": "user", "content": "café ☕ naïve"}],
    "stream": True,
}


def say(text: str, end: str = "\n") -> None:
    """Print at once. A server's text must not be able to send the terminal commands."""
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text), end=end, flush=True)


class Printer:
    """Prints events as they come, with a label wherever the kind of content changes."""

    def __init__(self) -> None:
        self.label = ""

    def show(self, event: StreamEvent) -> None:
        match event:
            case ReasoningDelta(text):
                self.write("reasoning", text)
            case ContentDelta(text):
                self.write("answer", text)
            case ToolCallStart(index, name=name):
                self.write(f"call {index}", f"{name} ")
            case ToolCallDelta(index, arguments):
                self.write(f"call {index}", arguments)
            case Done(finish_reason):
                self.write("done", f"{finish_reason}\n")
            case Error(kind, message):
                self.write("error", f"{kind}: {message}\n")

    def write(self, label: str, text: str) -> None:
        if label != self.label:
            say(("\n" if self.label else "") + f"  {label + ':':11}", end="")
            self.label = label
        say(text, end="")
