"""`sse-core --check` and `--strict`."""

import re
import subprocess
import sys

import pytest
from helpers import DONE, call, chunk, frames

from sse_core.llm import ToolCall
from sse_core.testing import fake_reply

CLAUDE = fake_reply("a", dialect="anthropic")
HEADERS = b"HTTP/1.1 302 Found\r\nContent-Type: text/html\r\n\r\n"
HEADERS += b"HTTP/1.1 200 OK\r\nContent-Type: text/%b\r\n\r\n"


def run(body, *flags):
    done = subprocess.run(
        [sys.executable, "-m", "sse_core", *flags], input=body, capture_output=True
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.mark.parametrize(
    ("body", "number", "words"),
    [
        (b"data: a\nb\n\n", 2, "ignores the line"),
        (b'data: {"a": 1}\ndata: {"a": 2}\n\n', 1, "run together"),
        (b"data: a\n\ndata: b\n", 3, "no blank line"),
        (b"event: ping\n\n", 1, "has no data"),
        (HEADERS % b"event-stream" + b"retry: 3s\n\n", 7, "retry"),
        (HEADERS % b"plain" + b"data: a\n\n", 5, "content type"),
        (b":\r\r:\rdata: caf\xe9\r\r", 4, "not UTF-8"),
        (b"data: data: a\n\n", 1, "only once"),
        (rb"data: a\n\ndata: b" + b"\n\n", 1, "backslash"),
        (frames(call(None, "a", "f", "{}")), 1, "index"),
        (frames(call(0, "a", "f", {"a": 1})), 1, "no string"),
        (CLAUDE.replace(b"event: message_stop\n", b""), 16, "event: message_stop"),
        (CLAUDE.partition(b"\n\n")[2], 1, "message_start"),
        ("data: a\n\n".encode("utf-16"), 1, "UTF-16"),
    ],
    ids=range(14),
)
def test_a_finding_names_its_line(body, number, words):
    status, out, _ = run(body, "--check")
    assert status == 1 and re.fullmatch(f"line {number}: .*{words}.*\n", out)


def test_an_ordinary_stream_has_no_finding_and_a_kind_is_counted():
    feed = b": hi\n\nid: 1\n\ndata: {\ndata: }\n\n"
    feed += b'data: data:image/png;base64,\n\ndata: {"a": "\\n\\ndata: b"}\n\n'
    for body in (feed, CLAUDE, fake_reply("a", ToolCall("a", "f", "{}")).strip()):
        assert run(body, "--check") == (0, "", "")
    assert "line 7: 97 more" in run(b"event: a\n\n" * 100, "--check")[1]


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        (frames(chunk(content="a"), '{"choices": [', chunk("stop")) + DONE, []),
        (fake_reply(ToolCall("a", "f", "{")), []),
        (b"data: a\n\ndata: b", ["--messages"]),
    ],
)
def test_strict_makes_a_loss_a_failure(body, flags):
    status, _, warning = run(body, *flags)
    assert (status, bool(warning), run(body, "--strict", *flags)[0]) == (0, True, 1)


def test_a_feed_read_as_a_reply_names_the_flag():
    assert "--messages" in run(b"data: tick\n\n")[2]
