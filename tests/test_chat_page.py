"""examples/chat.py in a real browser, in front of a scripted upstream."""

import json
import threading
from contextlib import ExitStack

import pytest
import requests
from browser import chromium, expect
from helpers import DONE, call, chunk, frames
from redis_server import RedisServer
from server import PATIENCE
from test_examples import running

MARKUP = "<img src=x onerror=document.title='run'>"


@pytest.fixture
def browser():
    with chromium() as it:
        yield it


@pytest.fixture(params=["memory", "redis"])
def page(request, browser, server, tmp_path):
    with ExitStack() as stack:
        options = ["--port", "0", "--base-url", server.url]
        if request.param == "redis":
            options += "--redis", stack.enter_context(RedisServer(tmp_path)).start().url
        url = next(stack.enter_context(running("chat", *options)))
        page = stack.enter_context(browser.new_context()).new_page()
        page.goto(url)
        yield page


def ask(page, question):
    page.get_by_label("Your message").fill(question)
    page.get_by_role("button", name="Send").click()


def test_a_tool_loop_streams_and_survives_a_reload_and_a_second_tab_follows(page, server):
    go_on = threading.Event()

    @server
    def upstream(exchange):
        if len(json.loads(exchange.body)["messages"]) > 1:
            return exchange.respond(frames(chunk("stop", content="Clear.")) + DONE)
        exchange.start()
        exchange.send(frames(chunk(reasoning_content="Look it up."), chunk(content=MARKUP)))
        exchange.send(frames(call(0, "c", "get_weather", '{"city":"Os')))
        assert go_on.wait(3 * PATIENCE)
        exchange.send(frames(call(0, arguments='lo"}'), chunk("tool_calls")) + DONE)
        return exchange.end()

    other = page.context.new_page()
    other.goto(page.url)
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


def test_stop_stops_the_upstream_and_a_failure_is_shown_as_one(page, server):
    server.stalling(frames(chunk(content="So")))
    ask(page, "One")
    expect(page.locator(".assistant .text")).to_have_text("So")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".error")).to_have_text("The reply was stopped.")
    assert server.hung_up.wait(PATIENCE)
    server.responding(frames(chunk(content="Half")))
    ask(page, "Two")
    expect(page.locator("main p").last).to_have_text("The reply was cut off. Please try again.")


def test_another_site_cannot_spend_the_key(server):
    pytest.importorskip("fastapi")
    with running("chat", "--port", "0", "--base-url", server.url) as lines:
        url = f"{next(lines)}chats/{'0' * 32}"
        for headers, status in [
            ({"Origin": "http://other.test"}, 403),
            ({"Host": "other.test"}, 400),
        ]:
            assert requests.post(url, json=[], headers=headers).status_code == status
    assert not server.exchanges
