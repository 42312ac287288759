"""The rules of reading SSE messages."""

from sse_core import MessageTooLargeError, NotEventStreamError, SseMessage, SseParser
from sse_core._chunks import MAX_MESSAGE_SIZE
from sse_core._text import excerpt

from .reader import Reader


class MessageReader(Reader[SseMessage]):
    def __init__(
        self,
        source: object,
        *,
        max_message_size: int = MAX_MESSAGE_SIZE,
        last_event_id: str = "",
        per_line: bool = False,
        check_content_type: bool = True,
        idle_timeout: float | None = None,
    ) -> None:
        super().__init__(source, idle_timeout)
        self.parser = SseParser(max_message_size, last_event_id, per_line)
        self.last_event_id = last_event_id
        head = self.body.head
        if check_content_type and head and not self.refused and head.status != 204:
            self._check_content_type(head.headers.get("content-type") or "")

    def _check_content_type(self, declared: str) -> None:
        # A repeated header arrives joined by commas.
        kind = declared.partition(";")[0].partition(",")[0].strip().lower()
        # A prefix passes: http.client takes headers that were cut short for whole ones.
        if not "text/event-stream".startswith(kind):
            self.fail(
                NotEventStreamError(
                    f"the content type is {excerpt(declared)}, not text/event-stream "
                    "(check_content_type=False reads it all the same)"
                )
            )

    def feed(self, chunk: bytes) -> None:
        if self.state != "reading":
            return
        self.parser.feed(chunk)
        try:
            self.ready.extend(self.parser)
        except MessageTooLargeError as exc:
            self.fail(exc)
        if not chunk:
            self.state = "ended"
        if not self.ready:
            self.last_event_id = self.parser.last_event_id

    def hand_over(self, message: SseMessage) -> SseMessage:
        # A block with an id and no data counts, once all before it is given.
        self.last_event_id = message.id if self.ready else self.parser.last_event_id
        return message
