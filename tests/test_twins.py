"""The C scanner against the Python one. `make test` also runs the parser's own tests on each."""

import gc
import json
import os
import pickle
import subprocess
import sys
import weakref

import pytest
import twins

import sse_core
from sse_core import SseMessage, SseParser
from sse_core._twins import IS_NATIVE

native = pytest.mark.skipif(not IS_NATIVE, reason="the C scanner is not in use")


def python(*arguments, no_extensions, **options):
    """Not in the project's root, where unbuilt source could stand before the installed package."""
    env = os.environ | {"SSE_CORE_NO_EXTENSIONS": no_extensions}
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=env, cwd=os.path.dirname(__file__), **options)


@native
@pytest.mark.parametrize(("setting", "scanner"), [("", "C"), ("0", "C"), ("1", "Python")])
def test_version_says_which_scanner_serves(setting, scanner):
    printed = python("-m", "sse_core", "--version", no_extensions=setting, text=True)
    assert printed == f"sse-core {sse_core.__version__} ({scanner} scanner)\n"


@native
def test_the_twins_agree():
    for seed in range(3000):
        twins.compare(seed)


@native
def test_a_pickle_passes_between_the_twins():
    parser = SseParser()
    parser.feed(b"retry: 5\nid: 1\ndata: a\n\ndata: b\r")
    code = """if True:
        import pickle, sys
        parser = pickle.load(sys.stdin.buffer)
        parser.feed(b"\\ndata: c")
        pickle.dump(parser, sys.stdout.buffer)
    """
    parser = pickle.loads(python("-c", code, no_extensions="1", input=pickle.dumps(parser)))
    parser.feed(b"d\n\n")
    assert list(parser) == [SseMessage("a", id="1"), SseMessage("b\ncd", id="1")]
    assert parser.retry == 5


@native
def test_nothing_leaks():
    """In a process of its own, since the counts are the whole interpreter's."""
    code = "import twins; print([twins.counts_after(500) for _ in range(3)])"
    _warming_up, before, after = json.loads(python("-c", code, no_extensions="0"))
    assert after == pytest.approx(before, abs=20)


@native
def test_feeding_from_inside_a_feed_cannot_move_the_buffers(monkeypatch):
    parser = SseParser()
    monkeypatch.setattr(sse_core.Comment, "__init__", lambda self, text: parser.feed(b"x" * 9999))
    with pytest.raises(RuntimeError, match="already being fed"):
        parser.feed(b": hi\n")


def test_a_parser_in_a_cycle_is_collected():
    parser = SseParser()
    parser.last_event_id = iter(parser)
    parser.retry = parser
    alive = weakref.ref(parser)
    del parser
    gc.collect()
    assert alive() is None


def test_a_second_copy_of_the_module_leaves_the_first_alone():
    """As a second interpreter makes one, such as mod_wsgi's."""
    code = """if True:
        import sys, sse_core as first
        for name in [name for name in sys.modules if name.startswith("sse_core")]:
            del sys.modules[name]
        import sse_core as second
        for package in (first, second):
            parser = package.SseParser()
            parser.feed(b"data: a\\n\\n: b\\n")
            assert type(next(iter(parser))) is package.SseMessage
            assert list(parser.items()) == [package.Comment("b")]
    """
    subprocess.run([sys.executable, "-c", code], check=True)
