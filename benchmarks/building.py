"""What agents and gateways add to decoding: JSON as it streams, and writing another format."""

from functools import partial

import decoding
import inputs
import jiter
from measure import OURS, print_table, race, times

from sse_core.llm import LlmDecoder, LlmEncoder, PartialJson, Redactor, UiEncoder

SIZE, FRAGMENT = 100_000, 8
TARGETS = ("openai-chat", "vercel", "ag-ui")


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


def decode(chunks: list[bytes], **options: object) -> None:
    decoder = LlmDecoder(**options)
    for chunk in chunks:
        decoder.feed(chunk)
        for _ in decoder.items():
            pass


def translate(chunks: list[bytes], to: str) -> None:
    decoder, encoder = LlmDecoder(), LlmEncoder(to) if to == "openai-chat" else UiEncoder(to)
    for chunk in chunks:
        decoder.feed(chunk)
        for item in decoder.items():
            encoder.encode(item)


def redact(chunks: list[bytes]) -> None:
    decoder, redactor = LlmDecoder(), Redactor(r"\d{4}( \d{4}){3}|[\w.]+@[\w.]+", "[hidden]")
    for chunk in chunks:
        decoder.feed(chunk)
        for item in decoder.items():
            redactor.feed(item)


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
                writing = {to: partial(translate, chunks, to) for to in TARGETS}
                alone, *both = race({"": partial(decode, chunks)} | writing, rounds).values()
                cost = alone * 1e6 / len(inputs.by_message(body))
                rows.append([f"{name}, {chunking}", cost, *(times(t / alone) for t in both)])
    heading = ["Input", "Decoding, µs", *(f"And writing {to}" for to in TARGETS)]
    print_table("Reading Anthropic's format and writing another", heading, rows)

    rows = []
    for name, body in ({"openai-chat": inputs.generate("openai-chat")} | recordings).items():
        if name in ("openai-chat", "deepseek-large-reasoning-1"):
            chunks = inputs.by_message(body)
            alone, both = race(
                {"": partial(decode, chunks), "r": partial(redact, chunks)}, rounds
            ).values()
            rows.append([name, times(both / alone - 1)])
    print_table("A `Redactor`'s own cost", ["Input", "Beside decoding"], rows)

    rows = []
    for dialect in inputs.WRITERS:
        for chunking, chunks in inputs.chunkings(inputs.generate(dialect)).items():
            runners = {"off": partial(decode, chunks), "on": partial(decode, chunks, text_tools=[])}
            usual = race(runners, rounds)
            rows.append([f"{dialect}, {chunking}", times(usual["on"] / usual["off"])])
    print_table("Plain tokens with `text_tools`", ["Input", "Beside decoding without"], rows)
