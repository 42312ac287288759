"""The one limit on all that a decoder holds between payloads."""

from ..._chunks import MAX_MESSAGE_SIZE
from ..._errors import MessageTooLargeError

RECORD = 512  # what a call, a choice, a block or an item costs, beside its text


class Budget:
    """Counts bytes, roughly. The turn is not counted, so that `keep_output` changes no event."""

    def __init__(self, max_message_size: int = 0) -> None:
        self._limit = max(max_message_size, MAX_MESSAGE_SIZE)
        self._spent = 0

    def spend(self, size: int) -> None:
        """Never raises, so that no step is left half done. A negative size gives back."""
        self._spent += size

    def check(self) -> None:
        if self._spent > self._limit:
            raise MessageTooLargeError(
                f"the reply's unfinished parts take more than {self._limit} bytes "
                "(a greater max_message_size raises this limit)"
            )


def size_of(value: object) -> int:
    """What a JSON value costs. A container takes far more memory than its two brackets."""
    if isinstance(value, dict):
        return 200 + sum(size_of(key) + size_of(item) for key, item in value.items())
    if isinstance(value, list):
        return 60 + sum(map(size_of, value))
    return 50 + (len(value) if isinstance(value, str) else 0)
