"""Writing server-sent events."""

import re

# Not str.splitlines, which also breaks at U+2028 and others that are plain text in SSE.
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def encode_message(
    data: str, *, event: str | None = None, id: str | None = None, retry: int | None = None
) -> bytes:
    """Return one frame. A line break in `data` starts another `data:` line, and is read as LF.

    `retry` is in milliseconds. Raises `ValueError` for what a frame cannot carry: a line break
    in `event` or `id`, NUL in `id`, or a `retry` that is not a whole number from 0 up.
    """
    fields = ""
    if event is not None:
        fields += _one_line("event", event)
    if id is not None:
        if "\0" in id:
            raise ValueError(f"id must not contain NUL: {id!r}")
        fields += _one_line("id", id)
    if retry is not None:
        if type(retry) is not int or retry < 0:
            raise ValueError(f"retry must be a whole number of milliseconds from 0 up: {retry!r}")
        fields += f"retry: {retry}\n"
    if type(data) is str and "\n" not in data and "\r" not in data:  # nearly every message
        return f"{fields}data: {data}\n\n".encode()
    return f"{fields}{_lines('data', data)}\n".encode()


def encode_comment(text: str) -> bytes:
    """Return a comment, such as a keep-alive. Each line of `text` becomes a comment line."""
    return f"{_lines('', text)}\n".encode()


def _one_line(name: str, value: str) -> str:
    if _LINE_BREAK.search(value):
        raise ValueError(f"{name} must not contain a line break: {value!r}")
    return f"{name}: {value}\n"


def _lines(name: str, text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{name or 'a comment'} must be a str, not a {type(text).__name__}")
    return "".join(f"{name}: {line}\n" for line in _LINE_BREAK.split(text))
