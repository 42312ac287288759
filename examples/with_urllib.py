"""Stream a reply with no HTTP library: urllib's response is a binary file."""

import json
import urllib.request

import standin
from common import REQUEST, Printer

from sse_core.transports import sse_event_stream


def main(url: str) -> None:
    printer = Printer()
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(REQUEST).encode(), headers)
    with sse_event_stream(urllib.request.urlopen(request, timeout=60)) as stream:
        for event in stream:
            printer.show(event)


if __name__ == "__main__":
    with standin.serve() as base_url:
        main(f"{base_url}/chat/completions")
