"""Run the benchmarks: `make bench`, or `make bench ARGS="--only framing capture.sse"`."""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

import chart
import crowd
import decoding
import framing
import growth
import imports
import inputs
import sockets

CHART = Path(__file__).parent.parent / "docs" / "speed.svg"
OTHERS = {"sockets": sockets, "crowd": crowd, "growth": growth, "imports": imports}
PACKAGES = """msgspec openai anthropic google-genai launchdarkly-eventsource httpx-sse sseclient-py
    httpx2 requests aiohttp trio anyio"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="*", type=Path, help="time these, not generated streams")
    parser.add_argument("--only", action="append", choices=["framing", "decoding", *OTHERS])
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    chosen = args.only or ["framing", "decoding", *(() if args.captures else OTHERS)]
    os.environ["no_proxy"] = "127.0.0.1"

    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES.split()), end="\n\n")
    captures = {path.stem: path.read_bytes() for path in args.captures}
    replies = {dialect: inputs.generate(dialect) for dialect in inputs.WRITERS}
    shapes = {"`data:` only": replies["openai-chat"], "named": replies["anthropic"]}
    shapes["CRLF"] = replies["gemini"]
    if "framing" in chosen:
        framed = framing.run(captures or shapes, args.rounds)
    if "decoding" in chosen:
        decoded = decoding.run(captures or replies, args.rounds)
    for name, benchmark in OTHERS.items():
        if name in chosen:
            benchmark.run(args.rounds)
    if not (args.only or captures):
        panels = {
            "Bytes to SSE messages: CPU per message": framed["`data:` only, one per chunk"],
            "Bytes to a chat reply: CPU per token": decoded["openai-chat, one per chunk"],
        }
        CHART.write_text(chart.draw(panels), encoding="utf-8")


if __name__ == "__main__":
    main()
