"""The code in the manual runs, and prints what the manual says."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import providers
import pytest
import standin
from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n([^`]*)```\n(?:\n```text\n([^`]*)```)?")
EXAMPLES = [
    pytest.param(*found, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, found in enumerate(EXAMPLE.findall(page.read_text("utf-8")))
    if (found[0] == "python" or found[2]) and not found[1].startswith("# ")  # as in test_recipes.py
]


@pytest.mark.parametrize(("language", "code", "printed"), EXAMPLES)
def test_example(language, code, printed, tmp_path, server):
    if language == "sh" and not shutil.which("curl"):
        pytest.skip("needs curl")
    for library in re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE):
        if not importlib.util.find_spec(library):
            pytest.skip(f"needs {library}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    sdk_settings = providers.environment(server(providers.answer))
    with standin.serve(delay=0) as url:
        done = subprocess.run(
            [
                sys.executable if language == "python" else "sh",
                "-c",
                code.replace("http://127.0.0.1:8000/v1", url),
            ],
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            env=os.environ | {"PYTHONUTF8": "1", "PATH": path} | sdk_settings,
        )
    assert (done.stderr, done.stdout) == ("", printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    text = page.read_text("utf-8")
    assert text.count("```python") == sum(found[0] == "python" for found in EXAMPLE.findall(text))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = (page.parent / (target or page.name)).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", linked, re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
