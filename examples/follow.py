"""Follow an SSE feed, through cuts and restarts of its server.

Try it: run `python examples/standin.py --delay 1`, then this, then stop and restart the stand-in.
"""

import argparse
import sys
from contextlib import suppress

import requests
from common import say

from sse_core import RetryPolicy, SseError
from sse_core.transports.requests import subscribe


def report(delay: float, cause: SseError | None) -> None:
    print(f"{cause or 'the feed ended'}; reconnecting in {delay:.1f} s", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000/v1/feed")
    parser.add_argument("--last-event-id", default="", help="where to resume from")
    args = parser.parse_args()
    try:
        with (
            suppress(KeyboardInterrupt),
            requests.Session() as session,
            subscribe(
                session,
                args.url,
                last_event_id=args.last_event_id,
                policy=RetryPolicy(initial=0.5, maximum=10),
                idle_timeout=60,
                on_retry=report,
            ) as messages,
        ):
            for message in messages:
                say(f"{message.id}\t{message.event}\t{message.data}")
    except (SseError, ValueError) as exc:
        sys.exit(f"Error: {exc}")


if __name__ == "__main__":
    main()
