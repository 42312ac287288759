import json
import os
import re
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest
from helpers import DONE, call, chunk, decode, frames
from wire import FRAMINGS, payloads_for

from sse_core.llm import event_from_json

COMMAND = [sys.executable, "-m", "sse_core"]
USAGE = {"usage": {"prompt_tokens": 3, "completion_tokens": 4}}
BODY = frames(chunk(reasoning="Hm."), chunk(content="café"), call(0, "a", "f", "{}"))
BODY += frames(chunk("stop") | USAGE) + DONE
HEADERS = (
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\ncontent-type: text/event-stream\r\nid: 9\r\n\r\n"
)


def run(body, *arguments):
    done = subprocess.run([*COMMAND, *arguments], input=body, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_it_shows_the_reply(tmp_path):
    (tmp_path / "capture").write_bytes(BODY)
    shown = (
        "[reasoning] Hm.\n\ncafé\n\n[tool call 0: f, id a] {}\n\n"
        "[finish: tool_calls]\n[usage: 3 input, 4 output tokens]\n"
    )
    assert run(BODY) == run(b"", tmp_path / "capture") == (0, shown, "")


def test_json_and_messages():
    assert [event_from_json(line) for line in run(BODY, "--json")[1].splitlines()] == decode(BODY)
    feed = b"event: t\nid: 1\ndata: a\ndata: b\n\n"
    assert run(b": ping\n" + feed, "--messages") == (0, feed.decode(), "")
    message = json.loads(run(feed, "--messages", "--json")[1])
    assert message == {"event": "t", "data": "a\nb", "id": "1"}


@pytest.mark.parametrize("mode", [[], ["--messages"]])
def test_captures_as_people_save_them(mode):
    bom, clean = b"\xef\xbb\xbf", run(BODY, *mode)
    for body in (BODY.replace(b"\n", b"\r\n"), HEADERS + bom + BODY, bom + HEADERS + BODY.rstrip()):
        assert run(body, *mode) == clean


def test_failures_go_to_stderr(tmp_path):
    cut = frames(chunk(content="Hi"))
    assert run(cut + b'{"error": {"message": "no", "code": 7}}') == (
        1,
        "Hi\n",
        "sse-core: provider (7): no\n",
    )
    for body, arguments, status, cause in [
        (cut, ["--json"], 1, "truncated"),
        (HEADERS + b"<html>", [], 1, "starts: <html>"),
        (b"<html>", ["--messages"], 1, "starts: <html>"),
        (b"", [tmp_path / "missing"], 2, "No such file"),
        (b"\n", [], 1, "the input is empty"),
        (frames(call(0, "a", "f"), chunk("length")), [], 0, "the call of f is not complete"),
        (cut + frames('{"cho') + DONE, ["--json"], 0, "damaged payloads skipped: 1"),
        (BODY + HEADERS + BODY, [], 0, "another reply follows"),
        (frames({"error": "x\n" * 100_000}), [], 1, "x x ...\n"),
        (b"", ["--dialect", "other"], 2, "openai-chat"),
    ]:
        found, _, complaint = run(body, *arguments)
        assert found == status and cause in complaint and "Traceback" not in complaint


@pytest.mark.parametrize("mode", [[], ["--json"], ["--messages"], ["--to", "anthropic"]])
def test_no_control_sequence_gets_through(mode):
    evil = "\x1b]0;x\x07\x9b2J\x08\x7f\u202e\u2066"
    payloads = [
        chunk(content=evil + "\r", reasoning=evil, **{evil: [1]}),
        call(0, evil, evil, evil),
    ]
    payloads += [evil, {"error": {"message": evil, "code": evil}}]
    _, shown, complaint = run(frames(*payloads), *mode)
    assert "\\u001b" in shown
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\u2066]", shown + complaint)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("ending", "status"), [("ctrl-c", 130), ("closed pipe", 141)])
def test_it_streams_and_ends_quietly(ending, status):
    def default_signals():  # a test run in the background inherits an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    with subprocess.Popen(COMMAND, **pipes, bufsize=0, preexec_fn=default_signals) as process:
        process.stdin.write(frames(chunk(content="Hi")))
        assert process.stdout.read(2) == b"Hi"
        if ending == "ctrl-c":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(frames(chunk(content="Hi")))
        assert (process.wait(), process.stderr.read()) == (status, b"")


@pytest.mark.parametrize("framing", FRAMINGS)
def test_it_reads_every_framing(framing):
    payloads = payloads_for("bedrock-converse")
    status, shown, complaint = run(HEADERS + FRAMINGS[framing](payloads), "--json")
    assert (status, complaint) == (0, "")
    assert [event_from_json(line) for line in shown.splitlines()] == decode(frames(*payloads))


def test_it_converts():
    status, converted, complaint = run(BODY, "--to", "anthropic")
    assert (status, complaint) == (0, "") and converted.startswith("event: message_start\n")
    assert run(converted.encode()) == run(run(BODY, "--json")[1].encode()) == run(BODY)
    status, converted, _ = run(BODY[:200], "--to", "gemini")
    assert status == 1 and '{"error":' in converted


def test_tools_from_a_file(tmp_path):
    body = frames(chunk("stop", content="<tool_call>f</tool_call>")) + DONE
    tools, path = [{"name": "f", "input_schema": {}}], tmp_path / "tools.json"
    for content, encoding in ((tools, "utf-8-sig"), ({"tools": tools}, "utf-16")):
        path.write_text(json.dumps(content), encoding)
        status, printed, warned = run(body, "--tools", path)
        assert (status, warned) == (0, "") and "[tool call 0: f" in printed
    for text in ("null", "[1]", "{"):
        path.write_text(text)
        status, _, warned = run(body, "--tools", path)
        assert status == 2 and "tools.json" in warned


def test_an_output_that_fails_is_a_failure():
    status, _, warned = run(frames(call(0, "a", "f", "[1]"), chunk("stop")), "--to", "gemini")
    assert status == 1 and "no object" in warned
