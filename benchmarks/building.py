"""What agents and gateways add to decoding: JSON as it streams, and writing another format."""

from functools import partial

import decoding
import inputs
import jiter
from measure import OURS, print_table, race, times

from sse_core.llm import LlmDecoder, LlmEncoder, PartialJson

SIZE, FRAGMENT = 100_000, 8


def incrementally(fragments: list[str]) -> object:
    view = PartialJson()
    for fragment in fragments:
        view.feed(fragment)
        value = view.value
    return value


def again_and_again(fragments: list[str]) -> object:
    text = b""
    for fragment in fragments:
        text += fragment.encode()
        value = jiter.from_json(text, partial_mode="trailing-strings")
    return value


def decode(chunks: list[bytes]) -> None:
    decoder = LlmDecoder()
    for chunk in chunks:
        decoder.feed(chunk)
        for _ in decoder.items():
            pass


def translate(chunks: list[bytes]) -> None:
    decoder, encoder = LlmDecoder(), LlmEncoder("openai-chat")
    for chunk in chunks:
        decoder.feed(chunk)
        for item in decoder.items():
            encoder.encode(item)


def run(rounds: int, recordings: dict[str, bytes]) -> None:
    text = inputs.arguments(SIZE)
    pieces = [text[start : start + FRAGMENT] for start in range(0, len(text), FRAGMENT)]
    runners = {OURS: partial(incrementally, pieces), "jiter": partial(again_and_again, pieces)}
    usual = race(runners, rounds)
    row = [*(seconds * 1000 for seconds in usual.values()), times(usual["jiter"] / usual[OURS])]
    print_table("100 KB of arguments, in ms", ["`PartialJson`", "jiter", "Lead"], [row])

    rows = []
    for name, body in ({"anthropic": inputs.generate("anthropic")} | recordings).items():
        if decoding.dialect_of(body) == "anthropic":
            for chunking, chunks in inputs.chunkings(body).items():
                usual = race(
                    {"in": partial(decode, chunks), "out": partial(translate, chunks)}, rounds
                )
                costs = (seconds * 1e6 / len(inputs.by_message(body)) for seconds in usual.values())
                rows.append([f"{name}, {chunking}", *costs, times(usual["out"] / usual["in"])])
    heading = ["Input", "Decoding", "And writing chat", "Ratio"]
    print_table("Anthropic in, chat out, in µs per message", heading, rows)
