"""Stream a reply with httpx2. It is the same with httpx."""

import httpx2
import standin
from common import REQUEST, Printer

from sse_core.transports.httpx import sse_event_stream


def main(url: str) -> None:
    printer = Printer()
    with (
        httpx2.stream("POST", url, json=REQUEST, timeout=60) as response,
        sse_event_stream(response) as stream,
    ):
        for event in stream:
            printer.show(event)


if __name__ == "__main__":
    with standin.serve() as base_url:
        main(f"{base_url}/chat/completions")
