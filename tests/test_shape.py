"""The rules of docs/architecture.md that a program can check."""

import ast
from importlib.util import resolve_name

import pytest
from helpers import ROOT

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("sse_core."): path
    for folder in ("sse_core", "transports")
    for path in ROOT.glob(f"{folder}/**/*.py")
    if not path.is_relative_to(ROOT / "sse_core" / "transports")
}
# A module may import from its own stage and from those after it. The first that fits counts.
FLOW = [
    ("__main__", "_command"),
    ("transports._hub",),
    ("transports._serving",),
    ("transports._drivers",),
    ("transports._rules",),
    ("transports._sources",),
    ("transports._runtimes",),
    ("llm.__init__", "llm._decoder", "llm._pipeline", "llm._chat_chunk", "llm._encoder"),
    ("llm._ui",),
    ("llm._framing",),
    ("llm._payloads",),
    ("llm._dialects",),
    ("llm._writing",),
    ("llm._parts",),
    ("llm._filters",),
    ("llm",),
]


def stage_of(name):
    if name == "llm":
        name += ".__init__"
    found = (number for number, stage in enumerate(FLOW) if name.startswith(stage))
    return next(found, 0 if name.startswith("transports") else len(FLOW))


def nodes(name):
    return ast.walk(ast.parse(MODULES[name].read_bytes()))


@pytest.mark.parametrize("name", MODULES)
def test_no_import_runs_against_the_flow(name):
    package = f"sse_core.{name}".rpartition(".")[0]
    for node in nodes(name):
        if isinstance(node, ast.ImportFrom):
            target = resolve_name("." * node.level + (node.module or ""), package)
            if target.startswith("sse_core."):
                assert stage_of(target.removeprefix("sse_core.")) >= stage_of(name), target


@pytest.mark.parametrize("name", MODULES)
def test_an_object_uses_only_its_own_underscore_attributes(name):
    for node in nodes(name):
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[-1] != "_":
            assert ast.unparse(node.value) == "self", ast.unparse(node)
