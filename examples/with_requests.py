"""Stream a reply with requests."""

import requests
import standin
from common import REQUEST, Printer

from sse_core.transports.requests import sse_event_stream


def main(url: str) -> None:
    printer = Printer()
    response = requests.post(url, json=REQUEST, stream=True, timeout=60)
    with sse_event_stream(response) as stream:
        for event in stream:
            printer.show(event)


if __name__ == "__main__":
    with standin.serve() as base_url:
        main(f"{base_url}/chat/completions")
