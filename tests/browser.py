"""A real Chromium. Without playwright a test skips, except in CI."""

import os
from contextlib import contextmanager

import pytest
from processes import program
from server import PATIENCE

if os.environ.get("CI") != "true":
    pytest.importorskip("playwright")
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=PATIENCE * 1000)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def chromium():
    path = program("chromium")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=QUIET) as it,
    ):
        yield it
