"""Run the benchmarks: `make bench`, or `make bench ARGS="--only framing capture.sse"`."""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

import building
import chart
import conversations
import crowd
import decoding
import framing
import growth
import hub_limits
import hubs
import imports
import inputs
import serving
import sockets

RECORDINGS = Path(__file__).parent.parent.parent / "shared" / "streams"
CHART = Path(__file__).parent.parent / "docs" / "speed.svg"
OTHERS = {
    "conversations": conversations,
    "sockets": sockets,
    "crowd": crowd,
    "serving": serving,
    "hubs": hubs,
    "hub-limits": hub_limits,
    "growth": growth,
    "imports": imports,
}
PACKAGES = """msgspec openai anthropic google-genai launchdarkly-eventsource httpx-sse sseclient-py
    httpx2 requests aiohttp trio anyio botocore ollama jiter uvicorn sse-starlette fastapi redis"""


def recordings() -> dict[str, bytes]:
    """The large recordings, where they are at hand, and the largest chat one with CRLF too."""
    paths = [path for path in sorted(RECORDINGS.glob("*/*/*-large-*")) if path.suffix != ".json"]
    bodies = {path.stem: path.read_bytes() for path in paths}
    if chat := bodies.get("deepseek-large-reasoning-1"):
        bodies["deepseek-large-reasoning-1 with CRLF"] = chat.replace(b"\n", b"\r\n")
    return bodies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="*", type=Path, help="time these alone")
    parser.add_argument(
        "--only", action="append", choices=["framing", "decoding", "building", *OTHERS]
    )
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    chosen = args.only or ["framing", "decoding", *(() if args.captures else ("building", *OTHERS))]
    os.environ["no_proxy"] = "127.0.0.1"

    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES.split()), end="\n\n")
    captures = {path.stem: path.read_bytes() for path in args.captures}
    real = captures or recordings()
    replies = {dialect: inputs.generate(dialect) for dialect in inputs.WRITERS}
    if "framing" in chosen:
        in_sse = {name: body for name, body in real.items() if body[:1] not in b"{\0"}
        framed = framing.run(in_sse if captures else inputs.spellings() | in_sse, args.rounds)
    if "decoding" in chosen:
        decoded = decoding.run(captures or replies | real, args.rounds)
    if "building" in chosen:
        building.run(args.rounds, real)
    for name, benchmark in OTHERS.items():
        if name in chosen:
            benchmark.run(args.rounds)
    if not (args.only or captures):
        panels = {
            "Bytes to SSE messages: CPU per message": framed["LF, one per chunk"],
            "Bytes to a chat reply: CPU per token": decoded["openai-chat, one per chunk"],
        }
        CHART.write_text(chart.draw(panels), encoding="utf-8")


if __name__ == "__main__":
    main()
