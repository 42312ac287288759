import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
import standin
from helpers import DONE, ROOT, call, chunk, frames


def run(example, *arguments, typed="", cwd=None, **environment):
    command = [sys.executable, "-W", "error", ROOT / "examples" / f"{example}.py", *arguments]
    environment = os.environ | {"PYTHONUTF8": "1"} | environment
    return subprocess.run(
        command, input=typed, capture_output=True, encoding="utf-8", cwd=cwd, env=environment
    )


@contextmanager
def running(example, *arguments, stderr=None):
    """Start an example, and give the lines that it prints."""
    command = [sys.executable, "-X", "utf8", ROOT / "examples" / f"{example}.py", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=stderr, encoding="utf-8"
    ) as process:
        try:
            yield (line.strip() for line in process.stdout)
        finally:
            process.terminate()  # so that it can end any workers of its own


def saved(folder):
    return json.loads((folder / "chatterbox.json").read_bytes())


def test_the_demo_runs_the_example_of_each_adapter():
    done = run("demo")
    assert (done.returncode, done.stderr) == (0, "")
    examples = len(list((ROOT / "examples").glob("with_*.py")))
    for expected in ("reasoning: Echo it", "café ☕ naïve", 'get_weather {"city": "São Paulo"}'):
        assert done.stdout.count(expected) == examples == 6


def test_the_stand_in_cuts_inside_characters():
    writes = list(standin.writes({"messages": [{"role": "user", "content": "☕"}]}))
    assert set(writes[::3]) == {b": keep-alive\n\n"}
    assert sum(write.endswith("☕".encode()[:1]) for write in writes) == 1


def test_chatterbox_echoes_saves_and_continues(tmp_path):
    done = run("chatterbox", typed="Sam\ncafé ☕ naïve\n/quit\n", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    answer = "I got 1 message. The last: café ☕ naïve"
    assert "Hello, Sam!" in done.stdout and answer in done.stdout and "Goodbye" in done.stdout
    assert saved(tmp_path) == [
        {"role": "user", "content": "café ☕ naïve"},
        {"role": "assistant", "content": answer},
    ]
    done = run("chatterbox", typed="Sam\n\n  a \x1b[2J b ", cwd=tmp_path)
    assert "\x1b" not in done.stdout
    assert saved(tmp_path)[3]["content"] == "I got 3 messages. The last:   a \x1b[2J b "
    assert os.listdir(tmp_path) == ["chatterbox.json"]


def test_chatterbox_continues_from_a_file_of_the_first_release(tmp_path):
    shutil.copy(
        ROOT / "tests" / "data" / "stored-v1" / "history.json", tmp_path / "chatterbox.json"
    )
    before = saved(tmp_path)
    assert "I got 3 messages" in run("chatterbox", typed="Sam\nHi\n", cwd=tmp_path).stdout
    assert saved(tmp_path)[:2] == before


@pytest.mark.parametrize("content", [b"", b"[{", b"{}", b'[{"role": "user"}]', b"\xff"])
def test_chatterbox_leaves_a_file_that_it_cannot_read(tmp_path, content):
    (tmp_path / "chatterbox.json").write_bytes(content)
    done = run("chatterbox", typed="Sam\nHi\n", cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("Cannot read chatterbox.json")
    assert (tmp_path / "chatterbox.json").read_bytes() == content


@pytest.mark.parametrize(
    ("model", "line"),
    [
        ("standin-empty", "Error: the reply is empty"),
        ("standin-error", "Error: provider (standin_error): the stand-in failed"),
        ("standin-busy", "Error: HTTP 429"),
    ],
)
def test_chatterbox_goes_on_after_a_failure(tmp_path, model, line):
    done = run("chatterbox", "--model", model, typed="Sam\none\ntwo\n", cwd=tmp_path)
    assert (done.returncode, done.stdout.count(line), saved(tmp_path)) == (0, 2, [])


def test_chatterbox_with_a_server_that_cuts_and_one_that_just_closes(tmp_path, server):
    @server
    def url(exchange):
        if len(server.exchanges) > 1:
            exchange.start(framing="chunked" if len(server.exchanges) == 2 else "close")
            exchange.send(frames(chunk(content="Hi")))

    options = {"typed": "Sam\none\ntwo\nthree\n", "cwd": tmp_path, "OPENAI_API_KEY": "key"}
    done = run("chatterbox", "--base-url", url, "--model", "m", **options)
    assert "Error: no answer from" in done.stdout and "Error: the connection failed" in done.stdout
    assert [message["content"] for message in saved(tmp_path)] == ["three", "Hi"]
    last = server.exchanges[-1]
    assert last.headers["Authorization"] == "Bearer key"
    assert json.loads(last.body) == {"model": "m", "messages": saved(tmp_path)[:1], "stream": True}


def test_the_tool_loop_sends_the_turn_and_the_result_back():
    done = run("tool_loop")
    assert (done.returncode, done.stderr) == (0, "")
    assert 'I got 3 messages. The last: {"city": "São Paulo", "sky"' in done.stdout


@pytest.mark.parametrize("format", ["anthropic", "openai-responses", "gemini"])
def test_the_tool_loop_speaks_each_format(format):
    done = run("tool_loop", "--format", format, "The weather in Oslo?")
    assert (done.returncode, done.stderr) == (0, "") and 'last: {"city": "Oslo"' in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_the_tool_loop_goes_on_after_ctrl_c(server):
    url = server.stalling(frames(call(0, "a", "get_weather", '{"city": "Ob')))
    command = [sys.executable, ROOT / "examples" / "tool_loop.py", "--base-url", url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        while process.stdout.read(1) != b"O":
            pass
        server.responding(frames(chunk("stop", content="Fine")) + DONE)
        process.send_signal(signal.SIGINT)
        assert b"Fine" in process.communicate(b"Never mind\n")[0]
    roles = [message["role"] for message in json.loads(server.exchanges[1].body)["messages"]]
    assert roles == ["user", "assistant", "tool", "user"]


def test_the_tool_loop_answers_a_cut_call_with_an_error(server):
    @server
    def url(exchange):
        cut = frames(call(0, "a", "get_weather", '{"city": "Ob'), chunk("length"))
        exchange.respond(
            (cut if len(server.exchanges) == 1 else frames(chunk(content="Hi"))) + DONE
        )

    done = run("tool_loop", "--base-url", url)
    assert done.returncode == 0 and "city:      Ob" in done.stdout
    _, turn, result = json.loads(server.exchanges[1].body)["messages"]
    assert turn["tool_calls"][0]["function"]["arguments"] == "{}"
    assert "did not run" in result["content"]


def test_follow_survives_a_restart_of_its_server():
    with ExitStack() as first_server:
        url = next(first_server.enter_context(running("standin", "--port", "0")))
        with running("follow", f"{url}/feed") as feed:
            lines = [next(feed), next(feed)]
            first_server.close()
            with running("standin", "--port", str(urlsplit(url).port), "--delay", "0"):
                lines += itertools.islice(feed, 998)
    assert lines == [f"{n}\tmessage\ttick № {n}" for n in range(1, 1001)]
