"""Stream the stand-in's reply through each adapter in turn: `make demo`."""

import os
import runpy
from pathlib import Path

os.environ["no_proxy"] = "127.0.0.1"  # a proxy could not reach the stand-in

for adapter in ("urllib", "requests", "httpx", "aiohttp", "trio", "anyio"):
    print(f"{adapter} (examples/with_{adapter}.py)")
    runpy.run_path(str(Path(__file__).with_name(f"with_{adapter}.py")), run_name="__main__")
    print()
