"""Bytes to SSE messages. Each peer's parser is called directly, with no HTTP client around it."""

import codecs
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import anthropic._streaming
import httpx2._sse
import httpx_sse._decoders
import inputs
import openai._streaming
import sseclient
from ld_eventsource.actions import Event
from ld_eventsource.reader import _BufferedLineReader, _SSEReader
from measure import OURS, print_table, race, times

from sse_core import SseBlockParser, SseParser, _scanner

PURE, BLOCKS = "in pure Python", "`SseBlockParser`"


def ours(chunks: list[bytes], new_parser: Callable[[], Any] = SseParser) -> list[str]:
    parser, found = new_parser(), []
    for chunk in chunks:
        parser.feed(chunk)
        for message in parser:
            found.append(message.data)
    return found


def blocks(chunks: list[bytes]) -> list[str]:
    parser, found = SseBlockParser(), []
    for chunk in chunks:
        parser.feed(chunk)
        for block in parser:
            if block.data is not None:
                found.append(block.data)
    return found


def launchdarkly(chunks: list[bytes]) -> list[str]:
    reader = _SSEReader(_BufferedLineReader.lines_from(chunks))
    return [item.data for item in reader.events_and_comments() if isinstance(item, Event)]


def texts(chunks: list[bytes]) -> Iterator[str]:
    return map(codecs.getincrementaldecoder("utf-8")("replace").decode, chunks)


def with_httpx_sse(chunks: list[bytes]) -> list[str]:
    lines, decoder = httpx_sse._decoders.SSELineDecoder(), httpx_sse._decoders.SSEDecoder()
    return [
        m.data
        for text in texts(chunks)
        for line in lines.decode(text)
        if (m := decoder.decode(line))
    ]


def with_httpx2(chunks: list[bytes]) -> list[str]:
    parser = httpx2._sse._SSEParser()
    return [message.data for text in texts(chunks) for message in parser.decode(text)]


def with_sseclient(chunks: list[bytes]) -> list[str]:
    return [message.data for message in sseclient.SSEClient(iter(chunks)).events()]


def with_sdk(module: Any, chunks: list[bytes]) -> list[str]:
    return [message.data for message in module.SSEDecoder().iter_bytes(iter(chunks))]


RUNNERS = {
    OURS: ours,
    PURE: partial(ours, new_parser=partial(_scanner.Scanner, 2**26, "", False)),
    BLOCKS: blocks,
    "launchdarkly": launchdarkly,
    "httpx-sse": with_httpx_sse,
    "httpx2": with_httpx2,
    "sseclient-py": with_sseclient,
    "openai": partial(with_sdk, openai._streaming),
    "anthropic": partial(with_sdk, anthropic._streaming),
}


def run(bodies: dict[str, bytes], rounds: int) -> dict[str, dict[str, float]]:
    results, rows = {}, []
    for name, body in bodies.items():
        count = len(ours([body]))
        for chunking, chunks in inputs.chunkings(body).items():
            usual = race(
                {peer: partial(runner, chunks) for peer, runner in RUNNERS.items()}, rounds
            )
            label = f"{name}, {chunking}"
            costs = results[label] = {
                peer: seconds * 1e6 / count for peer, seconds in usual.items()
            }
            fastest = min(
                (costs[peer] for peer in costs.keys() - {OURS, PURE, BLOCKS}), default=None
            )
            leads = (times(fastest / costs[twin]) if fastest else "-" for twin in (OURS, PURE))
            rows.append([label, *(costs.get(peer, "-") for peer in RUNNERS), *leads])
    heading = ["Input", *RUNNERS, "Lead on the fastest", "In pure Python"]
    print_table("Framing, in µs per message", heading, rows)
    return results
