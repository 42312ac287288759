"""examples/chat.py in a real browser, in front of a scripted upstream."""

import json
import re
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import pytest
import requests
from browser import chromium, expect
from chat_store import Store
from helpers import DONE, ROOT, call, chunk, frames
from processes import free_port, started
from redis_server import RedisServer
from server import PATIENCE

MARKUP = "<img src=x onerror=document.title='run'>"
CUT_OFF = "The reply was cut off. Please try again."
LINES = "".join(f"line {number}\n" for number in range(100))
ON_BOTH_HUBS = pytest.mark.parametrize("site", ["memory", "redis"], indirect=True)


class Site(ExitStack):
    def __init__(self, *options):
        super().__init__()
        port = free_port()
        self.options, self.url = ["--port", str(port), *options], f"http://127.0.0.1:{port}/"

    def start(self):
        script = ROOT / "examples" / "chat.py"
        self.process = self.enter_context(started(sys.executable, script, *self.options))
        self.callback(self.process.popen.wait)
        self.callback(self.process.popen.terminate)  # so that it can end its workers
        self.process.wait_for(self.url)
        return self


@pytest.fixture
def site(request, server, tmp_path):
    with ExitStack() as stack:
        options = ["--base-url", server.url, "--database", tmp_path / "chats"]
        if getattr(request, "param", None) == "redis":
            options += "--redis", stack.enter_context(RedisServer(tmp_path)).start().url
        yield stack.enter_context(Site(*options)).start()


@pytest.fixture
def page(site):
    with chromium() as browser:
        (page := browser.new_context().new_page()).goto(site.url)
        yield page


def another_tab(page):
    (tab := page.context.new_page()).goto(page.url)
    return tab


def ask(page, question):
    page.get_by_label("Your message").fill(question)
    page.get_by_role("button", name="Send").click()


def says(text):
    return frames(chunk("stop", content=text)) + DONE


@ON_BOTH_HUBS
def test_a_tool_loop_streams_and_survives_a_reload_and_a_second_tab_follows(page, server):
    go_on = threading.Event()

    @server
    def upstream(exchange):
        if len(json.loads(exchange.body)["messages"]) > 1:
            return exchange.respond(says("Clear."))
        exchange.start()
        exchange.send(frames(chunk(reasoning_content="Look it up."), chunk(content=MARKUP)))
        exchange.send(frames(call(0, "c", "get_weather", '{"city":"Os')))
        assert go_on.wait(3 * PATIENCE)
        exchange.send(frames(call(0, arguments='lo"}'), chunk("tool_calls")) + DONE)
        return exchange.end()

    other = another_tab(page)
    ask(page, "Weather?")
    so_far = ["Weather?", "Look it up.", MARKUP, '{"city":"Os']
    expect(page.locator("main p")).to_have_text(so_far)
    page.reload()
    for tab in (page, other):
        expect(tab.locator("main p")).to_have_text(so_far)
    go_on.set()
    result = '{"city": "Oslo", "sky": "clear (a made-up forecast)"}'
    whole = [*so_far[:3], '{"city":"Oslo"}', result, "Clear."]
    for tab in (page, other):
        expect(tab.locator("main p")).to_have_text(whole)
    ask(other, "And then?")
    expect(page.locator("main p")).to_have_text([*whole, "And then?", "Clear."])
    assert (len(server.exchanges), page.title()) == (3, "sse-core chat")


@ON_BOTH_HUBS
def test_stop_stops_the_upstream_from_the_last_of_eight_tabs(page, server):
    server.stalling(frames(chunk(content="So")))
    tabs = [page, *(another_tab(page) for _ in range(7))]
    ask(page, "One")
    for tab in tabs:
        expect(tab.locator(".assistant .text")).to_have_text("So")
    tabs[-1].get_by_role("button", name="Stop").click()
    expect(page.locator(".error")).to_have_text("The reply was stopped.")
    assert server.hung_up.wait(PATIENCE)
    server.responding(frames(chunk(content="Half")))
    ask(page, "Two")
    expect(page.locator("main p").last).to_have_text(CUT_OFF)


@pytest.mark.parametrize(("button", "result"), [("Allow", "Sent."), ("Deny", "denied")])
def test_an_approval_outlasts_a_restart(page, site, server, button, result):
    server.responding(frames(call(0, "c", "send_email", "{}"), chunk("tool_calls")) + DONE)
    ask(page, "Mail me")
    expect(page.get_by_role("button", name=button)).to_be_visible()
    site.close()
    site.start()
    page.reload()
    server.responding(says("Right."))
    page.get_by_role("button", name=button).click()
    expect(page.locator("main p").last).to_have_text("Right.")
    assert result in json.loads(server.exchanges[-1].body)["messages"][-1]["content"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_server_that_stops_in_a_long_reply_leaves_a_notice_in_view(page, site, server, number):
    server.stalling(frames(chunk(content=LINES)))
    ask(page, "One")
    expect(page.locator(".assistant .text")).to_contain_text("line 99")
    site.process.popen.send_signal(number)
    expect(page.get_by_text("cannot be reached")).to_be_in_viewport()
    site.close()
    site.start()
    expect(page.get_by_text(CUT_OFF)).to_be_in_viewport()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()


def test_the_view_stays_where_the_reader_has_scrolled(page, server):
    go_on = threading.Event()

    @server
    def upstream(exchange):
        exchange.start()
        exchange.send(frames(chunk(content=LINES)))
        assert go_on.wait(PATIENCE)
        exchange.send(says(LINES + "end"))
        exchange.end()

    ask(page, "One")
    expect(page.locator(".assistant .text")).to_contain_text("line 99")
    expect(page.locator(".user p")).not_to_be_in_viewport()
    page.locator("main").hover()
    page.mouse.wheel(0, -100_000)
    expect(page.locator(".user p")).to_be_in_viewport()
    go_on.set()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    expect(page.locator(".user p")).to_be_in_viewport()


def test_typing_and_sending_on_a_slow_link(page, server):
    server.responding(frames(chunk("stop")) + DONE)
    box, held = page.get_by_label("Your message"), []
    page.route(
        "**/chats/*", lambda it: held.append(it) if it.request.method == "POST" else it.continue_()
    )
    ask(page, "  ")
    box.fill("one")
    box.press("Shift+Enter")
    box.press_sequentially("two")
    page.get_by_role("button", name="Send").dblclick()
    box.fill("next")
    expect(page.get_by_role("status")).to_contain_text("working")
    (request,) = held
    request.continue_()
    expect(page.locator("main p")).to_have_text(["one two", "The model sent an empty reply."])
    expect(box).to_have_value("next")
    assert json.loads(server.exchanges[0].body)["messages"][0]["content"] == "one\ntwo"


def test_a_link_that_is_cut_short_opens_a_new_chat(page, server):
    server.responding(says("Hello."))
    page.goto(page.url[:-1])
    expect(page.get_by_role("status")).to_contain_text("new chat")
    ask(page, "Hi")
    expect(page.locator("main p")).to_have_text(["Hi", "Hello."])


def test_another_site_cannot_spend_the_key(site, server):
    for headers, status in [({"Origin": "http://other.test"}, 403), ({"Host": "other.test"}, 400)]:
        answer = requests.post(f"{site.url}chats/{'0' * 32}", json={}, headers=headers)
        assert answer.status_code == status
    assert not server.exchanges


def test_a_wrong_option_is_named(site, tmp_path):
    for options, words in ((site.options[:2], "in use"), (["--redis", "localhost"], "redis://")):
        command = [sys.executable, ROOT / "examples" / "chat.py", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert words in done.stderr and "Traceback" not in done.stderr


def test_a_database_of_version_1_opens(tmp_path):
    """Never change that file: it is what a release has written."""
    with closing(sqlite3.connect(tmp_path / "chats")) as database:
        database.executescript((ROOT / "tests" / "data" / "chats-1.sql").read_text("utf-8"))
    (id,) = re.findall(
        r"VALUES\('([\w-]+)", (ROOT / "tests" / "data" / "chats-1.sql").read_text("utf-8")
    )
    assert "Oslo" in str(Store(tmp_path / "chats").load(id).history.to_ui("vercel"))
