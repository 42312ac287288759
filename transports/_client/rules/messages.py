"""The rules of reading SSE messages."""

from .... import MessageTooLargeError, NotEventStreamError, SseError, SseMessage, SseParser
from ...._chunks import MAX_MESSAGE_SIZE, as_bytes
from ...._text import excerpt
from .no_feed import NoFeed, not_a_feed
from .reader import Reader

_EVENT_STREAM = "text/event-stream"
# JSON may be the answer itself, as from an MCP server whose tool has run, so it gets more room.
_ANSWER_SECONDS = 10.0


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
        self._declared = (head and head.headers.get("content-type")) or ""
        # A repeated header arrives joined by commas.
        kind = self._declared.partition(";")[0].partition(",")[0].strip().lower()
        self._doubt: NoFeed | None = NoFeed(declared=kind == _EVENT_STREAM)
        # A prefix passes: http.client takes headers that were cut short for whole ones.
        if (
            check_content_type
            and head
            and head.status != 204
            and not _EVENT_STREAM.startswith(kind)
        ):
            if not self.refused and kind.endswith(("/json", "+json")):
                self.answer_seconds = idle_timeout or _ANSWER_SECONDS
                self.body_limit = max_message_size
            self.state = "error body"

    def refusal(self, body: bytes) -> SseError:
        if self.body.head and not 200 <= self.body.head.status < 300:
            return super().refusal(body)
        problem = f"the content type is {excerpt(self._declared)}, not {_EVENT_STREAM}"
        advice = "if the body is one all the same, pass check_content_type=False"
        return not_a_feed(f"{problem} ({advice})", body)

    def feed(self, chunk: bytes) -> None:
        if self.state != "reading":
            return
        self.parser.feed(chunk)
        try:
            if self._doubt:
                self._read_in_doubt(self._doubt, as_bytes(chunk))
            self.ready.extend(self.parser)
        except (MessageTooLargeError, NotEventStreamError) as exc:
            self.fail(exc)
        if not chunk:
            self.parser.close()
            self.state = "ended"
        if not self.ready:
            self.last_event_id = self.parser.last_event_id

    def _read_in_doubt(self, doubt: NoFeed, chunk: bytes) -> None:
        """Until its first message, the body may turn out to be no feed."""
        parser = self.parser
        doubt.keep(chunk)
        if not chunk:
            parser.close()
        for item in parser.items():
            if isinstance(item, SseMessage):
                self.ready.append(item)
                self._doubt = None
                return
            doubt.see(item)
        has_field = parser.retry is not None or parser.last_event_id != self.last_event_id
        if has_field or parser.unfinished:
            self._doubt = None
        elif not chunk:
            doubt.end()

    def fail(self, failure: Exception) -> None:
        if self.state == "reading":
            self.parser.close()
        super().fail(failure)

    def hand_over(self, message: SseMessage) -> SseMessage:
        # A block with an id and no data counts, once all before it is given.
        self.last_event_id = message.id if self.ready else self.parser.last_event_id
        return message
