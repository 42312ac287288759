"""Lines outside the SSE framing: a provider's bare error, or a body that is no event stream."""

from contextlib import suppress

from ..._model.items import Error
from ..._model.json import load
from ..._model.nesting import Nesting
from ..provider_errors import error_from_text, find_bare_error

# Enough for any error body. More is a whole reply or a page, of which the start tells enough.
_MOST_LINES = 500
_MOST_CHARACTERS = 2**16
_START_SIZE = 800


class StrayLines:
    def __init__(self) -> None:
        self.start = ""  # how the text outside the framing begins
        self._json: list[str] = []
        self._size = 0
        self._nesting = Nesting()

    @property
    def inside_json(self) -> bool:
        return bool(self._json)

    def add(self, line: str) -> Error | None:
        """Take a line, and return the provider's error if this completes one."""
        text = line.strip()
        if text in ("", "\ufffd") or is_cut_field(text):  # U+FFFD is a cut byte order mark
            return None
        if len(self.start) < _START_SIZE:
            self.start += text[:_START_SIZE] + "\n"
        if self.start.startswith("<"):
            return None  # a page's scripts are not the provider speaking
        if line.startswith("error:"):
            return error_from_text(line.removeprefix("error:"))
        if self._json or text == "[" or text.startswith(("{", "[{")):
            return self._add_json(text)
        return None

    def _add_json(self, text: str) -> Error | None:
        self._json.append(text)
        self._size += len(text)
        error = None
        closed = self._nesting.find_end(text.encode()) is not None
        if closed:
            with suppress(ValueError):
                error = find_bare_error(load("\n".join(self._json)))
        if closed or len(self._json) >= _MOST_LINES or self._size >= _MOST_CHARACTERS:
            self.end_run()
        return error

    def end_run(self) -> None:
        """Forget unfinished JSON, so that it cannot spoil an error that comes later."""
        if self._json:
            self._json.clear()
            self._size = 0
            self._nesting = Nesting()


def is_cut_field(text: str) -> bool:
    """What a stream leaves when it is cut inside a field's name."""
    return bool(text) and any(name.startswith(text) for name in ("data", "event", "id", "retry"))
