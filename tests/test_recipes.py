"""The manual's recipes that need a server of their own."""

import itertools
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from helpers import ROOT
from test_docs import EXAMPLE

pytest.importorskip("mcp")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="hands a socket to a process")
RECIPES = {
    code.split()[1].rstrip(":"): code
    for _, code, _ in EXAMPLE.findall((ROOT / "docs" / "feeds.md").read_text("utf-8"))
    if code.startswith("# ")
}


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, *arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(module, folder, port=0, app="app"):
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        command = ["-m", "uvicorn", f"{module}:{app}", "--fd", str(fd), "--log-level", "critical"]
        with started(*command, cwd=folder, pass_fds=[fd]):
            yield port


def client(name, port):
    return started("-c", RECIPES[name].replace(":8001", f":{port}"), stdout=subprocess.PIPE)


def test_an_mcp_call_that_is_cut_resumes_and_runs_once():
    with serving("mcp_server", ROOT / "tests") as port, client("mcp_client.py", port) as process:
        assert process.stdout.read() == "runs: 1\n"


@pytest.mark.parametrize(
    ("app", "recipe", "answer"),
    [
        ("in_json", "mcp_client.py", "runs: 1\n"),
        ("in_json", "mcp_stateless.py", "5\n"),
        ("app", "mcp_stateless.py", "5\n"),
    ],
)
def test_an_mcp_answer_in_either_form_and_revision(app, recipe, answer):
    with serving("mcp_server", ROOT / "tests", app=app) as port, client(recipe, port) as process:
        assert process.stdout.read() == answer


def test_a_feed_from_sse_starlette_survives_a_restart(tmp_path):
    (tmp_path / "feed_server.py").write_text(RECIPES["feed_server.py"])
    with ExitStack() as first_server:
        port = first_server.enter_context(serving("feed_server", tmp_path))
        with client("feed_client.py", port) as process:
            lines = [process.stdout.readline()]
            first_server.close()
            with serving("feed_server", tmp_path, port):
                lines += itertools.islice(process.stdout, 49)
    assert lines == [f"tick {number}\n" for number in range(1, 51)]
