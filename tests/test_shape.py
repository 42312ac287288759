"""The rules of docs/architecture.md that a program can check."""

import ast
import graphlib
import itertools
from importlib.util import resolve_name

import pytest
from helpers import ROOT

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("sse_core."): path
    for folder in ("sse_core", "transports")
    for path in (*ROOT.glob(f"{folder}/**/*.py"), *ROOT.glob(f"{folder}/*.pyi"))
    if not path.is_relative_to(ROOT / "sse_core" / "transports")
}
# A module may import from its own stage and from those after it. The first that fits counts.
FLOW = [
    ("__main__", "_command", "testing"),
    ("transports._hub",),
    ("transports._server",),
    ("transports._client.plain", "transports._client.drivers"),
    ("transports._client.rules",),
    ("transports._client.sources",),
    ("transports._runtime",),
    ("llm.__init__", "llm._on_demand"),
    ("llm._decoder", "llm._pipeline", "llm._encoder", "llm._ui_", "llm._history", "llm._redact"),
    ("llm._dialects",),
    ("llm._read.framing",),
    ("llm._read.payloads",),
    ("llm._read.dialect",),
    ("llm._read.parts",),
    ("llm._read", "llm._write"),
    ("llm._model",),
]


def stage_of(name):
    found = (number for number, stage in enumerate(FLOW) if name.startswith(stage))
    return next(found, 0 if name.startswith("transports") else len(FLOW))


def nodes(name):
    return ast.walk(ast.parse(MODULES[name].read_bytes()))


def imports_of(name):
    """Our own modules that it imports anywhere, also in a function or for a type checker."""
    package = f"sse_core.{name}".rpartition(".")[0]
    for node in nodes(name):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                options = (f"{source}.{end}" for end in (alias.name, f"{alias.name}.__init__"))
                options = (*options, source, f"{source}.__init__")
                ours = (o.removeprefix("sse_core.") for o in options if o.startswith("sse_core."))
                yield from itertools.islice(filter(MODULES.__contains__, ours), 1)


@pytest.mark.parametrize("name", MODULES)
def test_no_import_runs_against_the_flow(name):
    for target in imports_of(name):
        assert stage_of(target) >= stage_of(name), target


def test_no_folder_has_a_circle_among_its_files_and_folders():
    graph = graphlib.TopologicalSorter()
    for name in MODULES:
        for target in imports_of(name):
            steps, other = name.split("."), target.split(".")
            depth = next(n for n in itertools.count(1) if steps[:n] != other[:n])
            graph.add(".".join(steps[:depth]), ".".join(other[:depth]))
    assert "llm._model" in graph.static_order()  # which raises at a circle, and names it


@pytest.mark.parametrize("name", MODULES)
def test_an_object_uses_only_its_own_underscore_attributes(name):
    for node in nodes(name):
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[-1] != "_":
            assert ast.unparse(node.value) in ("self", "super()"), ast.unparse(node)
