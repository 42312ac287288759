"""The native twin of `_scanner`, which documents these."""

from collections.abc import Callable

from ._messages import Comment, SseMessage, UnknownLine
from ._scanner import Scanner as Scanner
from ._scanner import dump as dump
from ._scanner import finish as finish
from ._scanner import load as load
from ._scanner import scan as scan
from ._scanner import take as take

def bind(
    message: type[SseMessage],
    data_slot: object,
    event_slot: object,
    id_slot: object,
    default_event: str,
    comment: type[Comment],
    unknown_line: type[UnknownLine],
    as_bytes: Callable[[object], bytes],
    too_large: Callable[[int], Exception],
    /,
) -> None:
    """Hand over what the Python twin imports, so that the package may go by any name."""
