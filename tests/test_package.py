"""What is exported, what gets imported, and what is shipped."""

import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import get_args, get_type_hints

import msgspec
import pytest
from helpers import ROOT

import sse_core
from sse_core._twins import IS_NATIVE

STREAMS = "sse_event_stream sse_messages"
# Programs depend on these names: add to the lists with care, and never remove one.
EXPORTS = {
    "sse_core": """Block SseBlockParser
        Comment EmptyReplyError HttpStatusError MessageTooLargeError NotEventStreamError
        ReplyError RetryPolicy SseError SseMessage SseParser StreamTimeoutError TransportError
        RecordingExistsError UnknownLine encode_comment encode_message""",
    "sse_core.llm": """ContentDelta Done Error Extra LlmDecoder ReasoningDelta RefusalDelta Reply
        StreamEvent StreamStart ToolCall ToolCallDelta ToolCallStart Usage event_from_json
        ApprovalRequest File History Redactor UiRequest
        LlmEncoder PartialJson StreamItem ToolCallEnd
        DecoderOptions DialectFunction Part PartEnd PartStart ToolResult UiEncoder
        event_to_json parse_chat_chunk sse_event_stream_from_buffer""",
    "sse_core.testing": "CUT FakeServer fake_reply",
    "sse_core.transports": f"""AsyncByteSource AsyncLlmEventStream AsyncSseMessageStream ByteSource
        AsyncSubscription LlmEventStream SseMessageStream Subscription {STREAMS}""",
    "sse_core.transports.requests": f"{STREAMS} subscribe",
    "sse_core.transports.httpx": f"{STREAMS} subscribe",
    "sse_core.transports.aiohttp": f"{STREAMS} subscribe read_ahead sse_response",
    "sse_core.transports.hub": "Hub RecordingExistsError",
    "sse_core.transports.redis": "RedisHub RedisPublisher",
    "sse_core.transports.django": "sse_response",
    "sse_core.transports.asgi": "sse_response",
    "sse_core.transports.starlette": "sse_response",
    "sse_core.transports.asyncio": f"{STREAMS} subscribe read_ahead",
    "sse_core.transports.trio": f"{STREAMS} subscribe read_ahead",
    "sse_core.transports.anyio": f"{STREAMS} subscribe read_ahead",
}
ADAPTERS = ["requests", "httpx", "aiohttp", "trio", "anyio"]


def python(code, *flags, **options):
    command = [sys.executable, *flags, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == sorted(EXPORTS[name].split())
    assert all(getattr(module, export).__doc__ for export in module.__all__)


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("sse_core", []),
        ("sse_core.llm", ["msgspec"]),
        ("sse_core.testing", ["msgspec"]),
        ("sse_core.transports", []),
        ("sse_core.transports.asyncio", []),
        ("sse_core.transports.asgi", []),
        ("sse_core.transports.hub", []),
        *((f"sse_core.transports.{name}", [name]) for name in ADAPTERS),
    ],
)
def test_a_module_loads_only_its_own_library(module, expected):
    loaded = python(f"import sys, {module}; print(*sys.modules)").stdout.split()
    libraries = {name.removesuffix("2") for name in loaded} & {*ADAPTERS, "msgspec"}
    assert module in loaded and libraries == set(expected)


@pytest.mark.parametrize("name", [*ADAPTERS, "starlette", "redis", "django"])
def test_a_missing_library_names_the_extra(name):
    hide = f"import sys; sys.modules['{name}'] = sys.modules['{name}2'] = None"
    assert f"sse-core[{name}]" in python(f"{hide}; import sse_core.transports.{name}").stderr


def vendor(folder):
    target = folder / "sdk" / "_sse"
    target.mkdir(parents=True)
    for path in set(ROOT.glob("sse_core/_*.py")) - {ROOT / "sse_core" / "__main__.py"}:
        shutil.copy(path, target)
    (folder / "sdk" / "__init__.py").touch()


def test_the_framing_layer_can_be_vendored(tmp_path):
    vendor(tmp_path)
    code = """if True:
        from sdk._sse import RetryPolicy, SseParser, encode_message
        parser = SseParser()
        parser.feed(encode_message("a", retry=5000))
        print(parser.next_event(), RetryPolicy(maximum=5).delay(0, parser.retry))
    """
    # Without site-packages, neither sse_core nor msgspec can be imported.
    assert python(code, "-S", cwd=tmp_path).stdout == "a 5.0\n"


def test_the_whole_package_can_be_vendored_and_a_feed_needs_no_msgspec(tmp_path):
    shutil.copytree(ROOT / "sse_core", tmp_path / "acme")
    code = """if True:
        import sys
        sys.modules["sse_core"] = sys.modules["msgspec"] = None
        import acme.transports.asyncio, acme.transports.requests
        print(*acme.transports.sse_messages([b"data: a\\n\\n"]), "acme.llm" in sys.modules)
        del sys.modules["msgspec"]
        try:
            acme.transports.sse_event_stream([b"data: a"]).collect()
        except acme.ReplyError:
            print("ours")
    """
    lines = python(code, cwd=tmp_path).stdout.splitlines()
    assert lines == ["SseMessage(data='a', event='message', id='') False", "ours"]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="has no Unpack at run time")
def test_each_function_is_typed_with_the_options_that_it_takes():
    def options_of(function):
        return get_args(get_type_hints(function)["options"])[0].__annotations__.keys()

    from sse_core import llm
    from sse_core.transports import aiohttp, httpx, requests

    decoder = inspect.signature(llm.LlmDecoder).parameters.keys()
    assert options_of(requests.sse_event_stream) - {"idle_timeout"} == decoder
    assert llm.DecoderOptions.__annotations__.keys() == decoder
    for adapter, takes in [
        (requests, [requests.requests.Session.request]),
        (httpx, [httpx.httpx2.Client.request]),
        (aiohttp, [aiohttp.aiohttp.ClientSession._request]),
    ]:
        takes += [sse_core.transports._client.rules.reconnect.Reconnection]
        known = {name for taker in takes for name in inspect.signature(taker).parameters}
        assert options_of(adapter.subscribe) - known <= {"middlewares"}  # new in aiohttp 3.12


def test_a_clone_imports_from_its_root_without_the_editable_hook():
    libraries = Path(msgspec.__file__).parent.parent
    code = f"import sys; sys.path.append({str(libraries)!r}); import sse_core.transports"
    assert python(code, "-S", cwd=ROOT).stderr == ""


def build(kind, folder, **settings):
    code = f"import setuptools.build_meta as b; b.build_{kind}('dist')"
    python(code, cwd=folder, check=True, env=os.environ | settings)
    return next(folder.glob("dist/*"))


def files_in(folder, *patterns):
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix() for path in paths if path.suffix != ".pyc"}


@pytest.mark.parametrize("compiler", [{}, {"CC": "false"}], ids=["compiler", "no compiler"])
def test_the_sdist_has_the_tests_and_its_wheel_has_every_module(tmp_path, compiler):
    leavings = shutil.ignore_patterns(".*", "build", "dist", "site", "*.egg-info", "*.so")
    shutil.copytree(ROOT, tmp_path / "clone", symlinks=True, ignore=leavings)
    with tarfile.open(build("sdist", tmp_path / "clone")) as sdist:
        sdist.extractall(tmp_path, filter="data")
    unpacked = tmp_path / f"sse_core-{sse_core.__version__}"
    needed = ["tests/**/*", "examples/*", "benchmarks/*", "docs/**/*", "README.md", "Makefile"]
    assert files_in(unpacked, *needed) == files_in(tmp_path / "clone", *needed)
    with zipfile.ZipFile(build("wheel", unpacked, **compiler)) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info" not in name}
    adapters = {f"sse_core/{name}" for name in files_in(ROOT, "transports/**/*.py")}
    sources = files_in(ROOT, "sse_core/**/*.py", "sse_core/*.pyi", "sse_core/py.typed")
    native = {name for name in shipped if name.endswith((".so", ".pyd"))}
    assert shipped - native == sources | adapters
    if compiler and os.name == "posix":
        assert not native
    elif IS_NATIVE:
        assert len(native) == 1


def public_functions():
    for name in EXPORTS:
        module = importlib.import_module(name)
        for export in (getattr(module, export) for export in module.__all__):
            if inspect.isroutine(export):
                yield export
            elif inspect.isclass(export):
                yield export
                for _, member in inspect.getmembers(export):
                    function = member.fget if isinstance(member, property) else member
                    if inspect.isroutine(function) and hasattr(function, "__annotations__"):
                        yield function


def test_type_hints_resolve_at_run_time():
    assert sum(bool(get_type_hints(function)) for function in public_functions()) > 100


def test_the_api_reference_shows_every_export_and_every_option(tmp_path):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    page = (tmp_path / "api" / "index.html").read_text("utf-8")
    sections = {
        anchor: re.sub("<[^>]*>", "", html)
        for anchor, html in re.findall(r'<h3 id="([\w.]+)"(.*?)(?=<h3|\Z)', page, re.DOTALL)
    }
    for module, names in EXPORTS.items():
        for name in names.split():
            export = getattr(importlib.import_module(module), name)
            owner = f"{export.__module__}.AsyncAdapter" if inspect.ismethod(export) else module
            section = sections[f"{owner}.{name}"]
            if inspect.isroutine(export):
                for options in get_args(export.__annotations__.get("options")):
                    assert all(f"{option}: " in section for option in options.__annotations__)


USERS_CODE = """
import aiohttp, httpx, requests, trio
from sse_core import ReplyError
from sse_core.llm import LlmDecoder
from sse_core.transports import aiohttp as a, httpx as h, requests as r, trio as t

def use(name: str, failure: ReplyError, stream: trio.abc.ReceiveStream) -> None:
    LlmDecoder("anthropic"), LlmDecoder(name), print(failure.reply.text)
    r.subscribe(requests.Session(), "", verify=False, proxies={}, idle_timeout=1)
    a.subscribe(aiohttp.ClientSession(), "", ssl=False, proxy="")
    h.subscribe(httpx.Client(), "", follow_redirects=True, extensions={})
    t.subscribe(httpx.AsyncClient(), "", params={})
    t.sse_event_stream(stream, dialect=name)
    t.sse_event_stream(stream, dialetc=name)  # type: ignore[call-arg]
"""


def test_a_users_code_and_a_vendored_copy_pass_mypy(tmp_path):
    pytest.importorskip("mypy")
    vendor(tmp_path)
    readme = re.search("```python\n([^`]*)```", (ROOT / "README.md").read_text("utf-8"))
    (tmp_path / "readme.py").write_text(readme[1], "utf-8")
    (tmp_path / "user.py").write_text(USERS_CODE)
    command = [sys.executable, "-m", "mypy", "--strict", "."]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
