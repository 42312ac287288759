"""What the two protocols' readers share. A request is untrusted, so each value has a bound."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from ..._model.file import File, is_on_the_web
from ..._model.json import JsonObject, check_depth, encode_json, sendable
from ..._model.saved import Entry, Outcome, Result, SavedReply

_LONGEST_TEXT = 2**23
Id = Annotated[str, msgspec.Meta(min_length=1, max_length=1024)]
CallId = Annotated[str, msgspec.Meta(min_length=1, max_length=2**16)]  # may hold a signature
Text = Annotated[str, msgspec.Meta(max_length=_LONGEST_TEXT)]
Url = Annotated[str, msgspec.Meta(max_length=2**25)]
Objects = Annotated[list[dict[str, Any]], msgspec.Meta(max_length=10_000)]

_T = TypeVar("_T")


class Reading(NamedTuple):
    chat_id: str
    run_id: str | None  # AG-UI's
    tools: list[JsonObject]
    entries: list[Entry]
    answers: dict[str, Outcome]  # by the call's id


class _Misread(ValueError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"the request is wrong at {path.lstrip('.') or 'its top'}: {problem}")
        self.path, self.problem = path, problem


def parse(value: Any, shape: type[_T]) -> _T:
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        problem, _, path = str(error).partition(" - at `$")
        raise _Misread(path.rstrip("`"), problem[:200]) from None


def read_each(name: str, values: list[Any], read: Callable[[Any], object], first: int = 0) -> None:
    """A `ValueError` gains its place in the request."""
    for number in range(first, len(values)):
        try:
            read(values[number])
        except _Misread as inner:
            raise _Misread(f".{name}[{number}]{inner.path}", inner.problem) from None
        except ValueError as error:
            raise _Misread(f".{name}[{number}]", str(error)) from None


def cleaned(read: Callable[[Any], object]) -> Callable[[Any], object]:
    """A browser can send half a character, which no request or database takes."""

    def clean_and_read(value: Any) -> object:
        try:
            try:
                encode_json(value)  # much faster than a copy
            except UnicodeError:
                value = sendable(value)
        except RecursionError:
            raise ValueError("nested too deeply") from None
        return read(value)

    return clean_and_read


def json_text(value: Any, name: str) -> str:
    """Of a value that may have any shape."""
    try:
        text = encode_json(value).decode()
        if len(text) > _LONGEST_TEXT:
            raise ValueError(f"it is longer than {_LONGEST_TEXT} characters")
        check_depth(text, value)
    except (ValueError, TypeError, RecursionError) as error:
        raise _Misread(
            f".{name}", "nested too deeply" if type(error) is RecursionError else str(error)
        ) from None
    return text


def json_copy(value: Any, name: str) -> Any:
    return msgspec.json.decode(json_text(value, name))


def file_at(url: str, media_type: str, name: str | None) -> File:
    """A provider would fetch any other URL, such as a bucket's, with the server's rights."""
    if not (is_on_the_web(url) or url[:5].lower() == "data:"):
        raise ValueError("a file's URL must be data:, http: or https:")
    return File(media_type, url=url, name=name)


def finished(reply: SavedReply) -> SavedReply:
    """Gemini signs no thoughts, so its other parts tell whose they are."""
    if any(part.origin == "gemini" for part in reply.parts):
        reply.parts = [replace(part, origin=part.origin or "gemini") for part in reply.parts]
    return reply


def denial(outcome: Outcome) -> Result:
    reason = f" Their reason: {outcome.reason}" if outcome.reason else ""
    return Result(f"The user denied this call, so it did not run.{reason}", failed=True)
