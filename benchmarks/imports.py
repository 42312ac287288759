"""What an import costs, each in a fresh interpreter."""

import subprocess
import sys

from measure import print_table

MODULES = ("sse_core", "sse_core.llm", "openai")
TIMED = "import time; t = time.process_time(); import {}; print(time.process_time() - t)"


def milliseconds(module: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", TIMED.format(module)])) * 1000


def run(rounds: int) -> None:
    rows = ([f"`{name}`", round(min(map(milliseconds, [name] * rounds)), 1)] for name in MODULES)
    print_table("Import", ["Module", "CPU, ms"], rows)
