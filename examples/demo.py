"""Stream the stand-in's reply through each adapter in turn: `make demo`."""

import runpy
from pathlib import Path

for adapter in ("urllib", "requests", "httpx", "aiohttp", "trio", "anyio"):
    print(f"{adapter} (examples/with_{adapter}.py)")
    runpy.run_path(str(Path(__file__).with_name(f"with_{adapter}.py")), run_name="__main__")
    print()
