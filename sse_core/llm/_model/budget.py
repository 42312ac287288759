"""The one limit on all that a decoder holds between payloads."""

from ..._chunks import MAX_MESSAGE_SIZE
from ..._errors import MessageTooLargeError

RECORD = 512  # what a part or a choice costs, beside its text


class Budget:
    """Counts bytes, roughly. The turn is not counted, so that `keep_output` changes no event."""

    def __init__(self, max_message_size: int = 0) -> None:
        self._limit = max(max_message_size, MAX_MESSAGE_SIZE)
        self._spent = 0
        self._raised = False

    def spend(self, size: int) -> None:
        """Never raises, so that no step is left half done. A negative size gives back."""
        self._spent += size

    def check(self) -> None:
        """Raises only once, so that what is held can then be flushed."""
        if self._spent > self._limit and not self._raised:
            self._raised = True
            raise MessageTooLargeError(
                f"the reply's unfinished parts take more than {self._limit} bytes "
                "(a greater max_message_size raises this limit)"
            )


def size_of(value: object) -> int:
    """What a JSON value costs. A container takes far more memory than its two brackets."""
    size, pending = 0, [value]
    for item in pending:  # which grows; recursion is slower
        if type(item) is str:
            size += 50 + len(item)
        elif isinstance(item, dict):
            size += 200 + sum(map(len, map(str, item))) + 50 * len(item)
            pending += item.values()
        elif isinstance(item, list):
            size += 60
            pending += item
        else:
            size += 50
    return size
