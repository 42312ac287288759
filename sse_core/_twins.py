"""The scanner in use: the native one where it was built, unless SSE_CORE_NO_EXTENSIONS is set."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from . import _scanner
from ._chunks import as_bytes, too_large
from ._messages import DEFAULT_EVENT, Comment, SseMessage, UnknownLine

if TYPE_CHECKING:
    from ._scanner import Scanner as Scanner

twin = _scanner
if not TYPE_CHECKING:
    if os.environ.get("SSE_CORE_NO_EXTENSIONS", "") in ("", "0"):
        with suppress(ImportError):
            from . import _speedups as twin

            slots = (SseMessage.data, SseMessage.event, SseMessage.id)
            twin.bind(SseMessage, *slots, DEFAULT_EVENT, Comment, UnknownLine, as_bytes, too_large)
    Scanner = twin.Scanner

IS_NATIVE = twin is not _scanner
