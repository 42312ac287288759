"""What a browser or an official SDK would drop or misread in a capture."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterator

from .. import Block, SseBlockParser
from .._scanner import retry_in
from .._text import excerpt
from ..llm._model.json import DONE_MARKER, JsonObject, as_object, as_objects, as_text, load_object
from .capture import Capture
from .terminal import write

_SHOWN = 3  # of each kind
_FINDINGS = {
    "type": "the content type is {}, which a browser refuses; send text/event-stream",
    "empty": "there is no message; end each with a blank line, and flush it",
    "utf-8": "this is not UTF-8, so a client shows U+FFFD; encode the stream as UTF-8",
    "ignored": 'a client ignores the line "{}"; begin each line of a message with "data: "',
    "joined": "messages run together, and a client reads them as one; put a blank line after each",
    "unended": "no blank line ends this message, so a browser drops it; add one",
    "no data": 'the event "{}" has no data, so a browser drops it; add a "data:" line',
    "retry": 'a client ignores the retry "{}"; give whole milliseconds, in digits only',
    "id": "a client ignores an id with a NUL in it; leave that out",
    "doubled": "the data itself begins with a field's name; frame each message only once",
    "literal": "a backslash and an n stand where a line should end; write a real newline",
    "index": 'a tool call has no "index", on which the openai SDK fails; number them from 0',
    "arguments": "a tool call's arguments are no string; send them as JSON text",
    "event": 'the anthropic SDK drops a payload with no line "event: {}"; add that line',
    "start": "this comes before its {}, on which the anthropic SDK fails; send that first",
}
_ANTHROPICS = re.compile("(message|content_block)_(start|delta|stop)").fullmatch
_has_literal_end = re.compile(r"\\n(data|event|id|retry):|[}\]](\\r)?\\n(\\r|\\n)*$").search

Finding = tuple[int, str, str]  # its line, its kind, and what to quote


def check(capture: Capture) -> bool:
    """Print the findings, and say whether there were any."""
    counts, first_unshown = Counter[str](), dict[str, int]()
    for number, kind, detail in _findings(capture):
        counts[kind] += 1
        if counts[kind] <= _SHOWN:
            write(f"line {number}: {_FINDINGS[kind].format(excerpt(detail, 60))}\n")
        else:
            first_unshown.setdefault(kind, number)
    for kind, number in first_unshown.items():
        finding = _FINDINGS[kind].format("...")
        write(f"line {number}: {counts[kind] - _SHOWN} more from here on: {finding}\n")
    return bool(counts)


def _findings(capture: Capture) -> Iterator[Finding]:
    parser, body = SseBlockParser(), _Body()
    text = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder("utf-8")("surrogateescape"), True
    )
    number = 1
    for chunk in capture:  # which is at most one line
        line = text.decode(chunk)
        if bad := re.search("[\udc80-\udcff]", line):
            yield number + line.count("\n", 0, bad.start()) + len(capture.headers), "utf-8", ""
        number += line.count("\n")
        parser.feed(chunk)
        for block in parser:
            yield from body.findings(block, block.line_number + len(capture.headers), True)
    parser.close()
    if last := parser.unfinished:
        yield from body.findings(last, last.line_number + len(capture.headers), False)
    if not body.has_lines:
        yield len(capture.headers) or 1, "empty", ""
    yield from _in_headers(capture.headers)


def _in_headers(lines: list[str]) -> Iterator[Finding]:
    """Only those of the last response count, not a redirect's."""
    found = None
    for number, line in enumerate(lines, 1):
        name, _, value = line.lower().partition(":")
        if line.startswith("HTTP/") or name == "content-type":
            found = number, value.strip() if name == "content-type" else "missing"
    if found and not found[1].startswith("text/event-stream"):
        yield found[0], "type", found[1]


class _Body:
    def __init__(self) -> None:
        self.has_lines = False
        self._started: set[str] = set()  # Anthropic's message, and its blocks

    def findings(self, block: Block, first: int, is_ended: bool) -> Iterator[Finding]:
        self.has_lines = True
        for number, line in enumerate(block.lines, first):
            yield from ((number, kind, detail) for kind, detail in _in_line(line, is_ended))
        if block.data is None:
            yield from [(first, "no data", block.event)] if block.event else ()
        elif payload := load_object(block.data):
            yield from ((first, kind, detail) for kind, detail in self._in_payload(payload, block))
        if _is_joined(block):
            yield first, "joined", ""
        elif not (is_ended or block.data is None or _may_be_unended(block.data)):
            yield first, "unended", ""

    def _in_payload(self, payload: JsonObject, block: Block) -> Iterator[tuple[str, str]]:
        for choice in as_objects(payload.get("choices")):
            for call in as_objects(as_object(choice.get("delta")).get("tool_calls")):
                if type(call.get("index")) is not int:
                    yield "index", ""
                if not isinstance(as_object(call.get("function")).get("arguments"), str | None):
                    yield "arguments", ""
        if not _ANTHROPICS(kind := as_text(payload.get("type"))):
            return
        if block.event != kind:
            yield "event", kind
        place = f"content_block_start {payload.get('index')}"
        needed = ["message_start", place] if kind.startswith("content") else ["message_start"]
        self._started.update(needed[-1:] if kind.endswith("_start") else ())
        yield from (("start", start) for start in needed if start not in self._started)
        self._started.update(needed)  # so that each is told once


def _in_line(line: str, is_ended: bool) -> Iterator[tuple[str, str]]:
    name, _, value = line.partition(":")
    value = value.removeprefix(" ")
    if name not in ("", "data", "event", "id", "retry"):
        yield "ignored", line
    elif (_has_literal_end(value) or (not is_ended and value.endswith("\\n"))) and not load_object(
        value
    ):
        yield "literal", ""
    elif name == "data" and re.match(r"(data|event):(?! ?\w+/\w)", value):  # but for a data: URL
        yield "doubled", ""
    elif name == "retry" and retry_in(value.encode()) is None:
        yield "retry", value
    elif name == "id" and "\0" in value:
        yield "id", ""


def _may_be_unended(data: str) -> bool:
    """The SDKs do not miss an end marker that they drop, and Gemini's needs no blank line."""
    payload = load_object(data) or {}
    is_geminis = "candidates" in payload or "promptFeedback" in payload
    return data == DONE_MARKER or payload.get("type") == "message_stop" or is_geminis


def _is_joined(block: Block) -> bool:
    """Several lines of data may be one message, unless each is a payload by itself."""
    names = Counter(line.partition(":")[0] for line in block.lines)
    lines = (block.data or "").split("\n")
    are_payloads = len(lines) > 1 and all(
        it == DONE_MARKER or load_object(it) is not None for it in lines
    )
    return are_payloads or (names["data"] > 1 and max(names["event"], names["id"]) > 1)
