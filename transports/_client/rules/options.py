"""The keyword options of the adapters' functions, as types."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypedDict

from .... import RetryPolicy, SseError

Headers = Mapping[str, str]
Url = str | Callable[[], Any]


class MessageOptions(TypedDict, total=False):
    max_message_size: int
    last_event_id: str
    per_line: bool
    check_content_type: bool
    idle_timeout: float | None


class EventOptions(TypedDict, total=False):
    """`DecoderOptions` and one more. Inheriting them would make a feed import `llm`."""

    dialect: str | Callable[[dict[str, Any], str | None], Iterable[Any]]
    strict: bool
    allow_unfinished: bool
    think_tags: bool | tuple[str, str]
    keep_output: bool
    max_message_size: int
    per_line: bool
    text_tools: Sequence[Mapping[str, Any]] | None
    idle_timeout: float | None


class SubscribeOptions(MessageOptions, total=False):
    method: str
    resume_method: str | None
    headers: Headers | Callable[[], Any] | None
    policy: RetryPolicy | None
    retry_statuses: Collection[int]
    on_connect: Callable[[], object] | None
    on_retry: Callable[[float, SseError | None], object] | None

    # These go to the client's request, as do the ones that each adapter adds.
    params: Any
    json: Any
    data: Any
    auth: Any
    cookies: Any
    timeout: Any


def check_idle_timeout(seconds: float | None) -> None:
    if seconds is not None and not seconds > 0:
        raise ValueError(f"idle_timeout must be None or seconds above 0, not {seconds!r}")


def check_names(function: str, options: Mapping[str, object], known: type) -> None:
    """Or Python's own error would name the private class that the options are passed on to."""
    for name in options.keys() - known.__annotations__.keys():
        names = ", ".join(sorted(known.__annotations__))
        problem = f"got an unexpected keyword argument {name!r}"
        raise TypeError(f"{function}() {problem}; it takes {names}")
