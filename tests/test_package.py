"""What is exported, what gets imported, and what is shipped."""

import importlib
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT

STREAMS = "sse_event_stream sse_messages"
# Programs depend on these names: add to the lists with care, and never remove one.
EXPORTS = {
    "sse_core": """Comment EmptyReplyError HttpStatusError MessageTooLargeError NotEventStreamError
        ReplyError RetryPolicy SseError SseMessage SseParser StreamTimeoutError TransportError
        UnknownLine encode_comment encode_message""",
    "sse_core.llm": """ContentDelta Done Error Extra LlmDecoder ReasoningDelta RefusalDelta Reply
        StreamEvent StreamStart ToolCall ToolCallDelta ToolCallStart Usage event_from_json
        event_to_json parse_chat_chunk sse_event_stream_from_buffer""",
    "sse_core.transports": f"""AsyncByteSource AsyncLlmEventStream AsyncSseMessageStream ByteSource
        AsyncSubscription LlmEventStream SseMessageStream Subscription {STREAMS}""",
    "sse_core.transports.requests": f"{STREAMS} subscribe",
    "sse_core.transports.httpx": f"{STREAMS} subscribe",
    "sse_core.transports.aiohttp": f"{STREAMS} subscribe read_ahead",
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
        ("sse_core.transports", ["msgspec"]),
        *((f"sse_core.transports.{name}", [name, "msgspec"]) for name in ADAPTERS),
    ],
)
def test_a_module_loads_only_its_own_library(module, expected):
    loaded = python(f"import sys, {module}; print(*sys.modules)").stdout.split()
    libraries = {name.removesuffix("2") for name in loaded} & {*ADAPTERS, "msgspec"}
    assert module in loaded and libraries == set(expected)


@pytest.mark.parametrize("name", ADAPTERS)
def test_a_missing_library_names_the_extra(name):
    hide = f"import sys; sys.modules['{name}'] = sys.modules['{name}2'] = None"
    assert f"sse-core[{name}]" in python(f"{hide}; import sse_core.transports.{name}").stderr


def test_the_framing_layer_can_be_vendored(tmp_path):
    target = tmp_path / "sdk" / "_sse"
    shutil.copytree(ROOT / "sse_core", target, ignore=shutil.ignore_patterns("llm", "__main__.py"))
    code = """if True:
        from sdk._sse import RetryPolicy, SseParser, encode_message
        parser = SseParser()
        parser.feed(encode_message("a", retry=5000))
        print(parser.next_event(), RetryPolicy(maximum=5).delay(0, parser.retry))
    """
    # Without site-packages, neither sse_core nor msgspec can be imported.
    assert python(code, "-S", cwd=tmp_path).stdout == "a 5.0\n"


def test_the_wheel_has_every_module(tmp_path):
    for folder in ("sse_core", "transports"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, tmp_path)
    python("import setuptools.build_meta as b; b.build_wheel('dist')", cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*-py3-none-any.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info" not in name}
    core = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("sse_core/**/*.py")}
    adapters = {f"sse_core/transports/{path.name}" for path in ROOT.glob("transports/*.py")}
    assert shipped == core | adapters | {"sse_core/py.typed"}
