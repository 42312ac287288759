"""The manual's recipes that need a server of their own."""

import itertools
import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import pytest
import requests
import standin
from helpers import ROOT
from test_docs import EXAMPLE, PAGES
from test_ui import shown

from sse_core.llm import Error
from sse_core.testing import FakeServer
from sse_core.transports.requests import sse_event_stream, sse_messages

pytest.importorskip("mcp")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="hands a socket to a process")
RECIPES = {
    code.split()[1].rstrip(":"): code
    for page in PAGES
    for _, code, _ in EXAMPLE.findall(page.read_text("utf-8"))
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
def serving(module, folder, port=0, app="app", gently=False):
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        command = ["-m", "uvicorn", f"{module}:{app}", "--fd", str(fd), "--log-level", "critical"]
        with started(*command, cwd=folder, pass_fds=[fd]) as process:
            yield port
            process.terminate() if gently else process.kill()
            process.wait()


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


def test_a_feed_survives_a_restart(tmp_path):
    (tmp_path / "clock.py").write_text(RECIPES["clock.py"])
    with ExitStack() as first_server:
        port = first_server.enter_context(serving("clock", tmp_path))
        with client("feed_client.py", port) as process:
            lines = [process.stdout.readline()]
            first_server.close()
            with serving("clock", tmp_path, port):
                lines += itertools.islice(process.stdout, 49)
    assert lines == [f"tick {number}\n" for number in range(1, 51)]


@pytest.fixture
def recipe(tmp_path):
    """Serves a recipe in front of the stand-in, and gives its URL."""
    with standin.serve(delay=0) as upstream, ExitStack() as stack:

        def serve(name):
            code = RECIPES[f"{name}.py"].replace("http://127.0.0.1:8000/v1", upstream)
            (tmp_path / f"{name}.py").write_text(code, "utf-8")
            return f"http://127.0.0.1:{stack.enter_context(serving(name, tmp_path))}"

        yield serve


def test_the_relay(recipe):
    url, body = recipe("relay") + "/v1/messages", {"messages": [{"role": "user", "content": "é"}]}
    for stream in (True, False):
        response = requests.post(url, json=body | {"stream": stream}, stream=True)
        assert sse_event_stream(response, dialect="anthropic").collect().text.endswith("é")
    assert requests.post(url, json=body | {"model": "standin-busy"}).status_code == 429


def test_the_relay_hides_a_refused_key_and_outlasts_its_upstream(tmp_path):
    refusals = [[Error("provider", "bad key sk-1", status)] for status in (401, 403)]
    with ExitStack() as upstream:
        server = upstream.enter_context(FakeServer(*refusals))
        (tmp_path / "relay.py").write_text(
            RECIPES["relay.py"].replace("http://127.0.0.1:8000", server.url)
        )
        with serving("relay", tmp_path) as port:
            for number in range(4):
                upstream.close() if number == 2 else None
                answer = requests.post(
                    f"http://127.0.0.1:{port}/v1/messages", json={"stream": number % 2}
                )
                assert answer.status_code == 502 and "sk-1" not in answer.text


def test_the_hub(recipe):
    url = recipe("hub_app")
    with sse_messages(requests.get(f"{url}/prices", stream=True)) as prices:
        requests.post(f"{url}/prices?price=7")
        assert next(prices).data == "7"
    requests.post(f"{url}/jobs/a")
    first, *rest = sse_messages(requests.get(f"{url}/jobs/a", stream=True))
    again = requests.get(f"{url}/jobs/a", headers={"Last-Event-ID": first.id}, stream=True)
    assert list(sse_messages(again)) == rest and len(rest) == 2


def test_the_chat_backend(recipe):
    url = recipe("chat_app") + "/api/chat"
    messages = [{"id": "u", "role": "user", "parts": [{"type": "text", "text": "The weather?"}]}]
    response = requests.post(url, json={"id": "a", "messages": messages})
    assert shown(response.content)["results"] == ['{"sky":"clear"}']
    assert response.headers["x-vercel-ai-ui-message-stream"] == "v1"
    assert requests.get(f"{url}/a/stream").status_code == 204
    assert (
        requests.post(
            url, json={"id": "a", "messages": requests.get(f"{url}/a").json()}
        ).status_code
        == 400
    )


def test_the_dashboard_catches_up_after_a_restart(tmp_path, redis):
    from browser import chromium, expect

    for name in ("dashboard.py", "report.py"):
        (tmp_path / name).write_text(RECIPES[name].replace("redis://127.0.0.1:6379", redis.url))

    def report(*change):
        subprocess.run([sys.executable, "report.py", *change], cwd=tmp_path, check=True)

    report("cpu", "1")
    with chromium() as browser:
        with serving("dashboard", tmp_path) as port:
            (page := browser.new_page()).goto(f"http://127.0.0.1:{port}")
            expect(page.locator("p")).to_have_text("CPU: 1 Jobs: unknown")
            report("jobs", "2")
            expect(page.locator("p")).to_have_text("CPU: 1 Jobs: 2")
        report("cpu", "3")
        with serving("dashboard", tmp_path, port):
            expect(page.locator("p")).to_have_text("CPU: 3 Jobs: 2")


def test_the_wsgi_recipe_streams_in_flask_and_behind_djangos_gzip(tmp_path):
    pytest.importorskip("flask")
    (tmp_path / "wsgi_app.py").write_text(RECIPES["wsgi_app.py"])
    code = """if True:
        from wsgi_app import HEADERS, app, ticks
        from django.conf import settings
        from django.http import StreamingHttpResponse
        from django.middleware.gzip import GZipMiddleware
        from django.test import RequestFactory
        settings.configure()
        zipping = GZipMiddleware(lambda request: StreamingHttpResponse(ticks(), headers=HEADERS))
        print(next(iter(zipping(RequestFactory().get("/", HTTP_ACCEPT_ENCODING="gzip")))))
        print(next(app.test_client().get("/feed").iter_encoded()))
    """
    with started("-c", code, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.read() == "b'id: 0\\ndata: tick 0\\n\\n'\n" * 2


LITESTAR = """
from litestar import Litestar, get
from litestar.types import ASGIApp
from sse_core.transports.asgi import sse_response

async def source():
    yield "a"

@get("/")
async def feed() -> ASGIApp:
    return sse_response(source())

app = Litestar([feed])
"""


def test_litestar_serves_the_asgi_response(tmp_path):
    pytest.importorskip("litestar")
    (tmp_path / "site_app.py").write_text(LITESTAR)
    with serving("site_app", tmp_path) as port:
        assert requests.get(f"http://127.0.0.1:{port}").content == b"data: a\n\n"


def test_the_lifespan_wrapper_saves_a_recording_at_shutdown(tmp_path):
    page = (ROOT / "docs" / "hub.md").read_text("utf-8")
    wrapper = next(code for _, code, _ in EXAMPLE.findall(page) if "def with_hub" in code)
    (tmp_path / "site_app.py").write_text(wrapper + WRAPPED)
    with serving("site_app", tmp_path, gently=True) as port:
        assert requests.get(f"http://127.0.0.1:{port}/record").ok
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        assert ("saved",) in database.execute("select app_label from django_content_type")


WRAPPED = f"""
import sys
from concurrent.futures import ThreadPoolExecutor
sys.path.append({str(ROOT / "tests")!r})
sys.argv[1:] = ["db"]
from django_site import hub
from django.core.asgi import get_asgi_application
from django.core.management import call_command
ThreadPoolExecutor().submit(call_command, "migrate", verbosity=0).result()
app = with_hub(get_asgi_application(), hub)
"""
