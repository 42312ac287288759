"""Quoting a server's text where a person will read it."""

import re

# A query, a URL's user info, and credentials. Each keeps its first group.
_SECRET = re.compile(r"""((?<=\S)\?)[^\s"'<>]+|(://)[^\s/]+(?=@)|(\b(?:Bearer|Basic) )[^\s"'<>]+""")
# Clients quote the bytes and the headers that they refuse.
_QUOTED = re.compile(r"""(\bb(?=["'])|(?i:header)[^"']*(?=["'])).*""", re.DOTALL)

_REORDERING = (*range(0x202A, 0x202F), *range(0x2066, 0x206A))  # bidirectional overrides
_ESCAPES = {
    # \u escapes mean the same inside a JSON string, so escaped JSON stays JSON.
    code: f"\\u{code:04x}"
    for code in (*range(0x20), *range(0x7F, 0xA0), *_REORDERING)
    if chr(code) not in "\n\t"
}


def escape_controls(text: str) -> str:
    """Spell out every character that a terminal would obey, except newline and tab."""
    return text.translate(_ESCAPES)


def excerpt(text: str, size: int = 200) -> str:
    """The start of `text` as one harmless line, for an error message."""
    line = " ".join(text[: size * 4].split())
    return escape_controls(line if len(line) <= size else line[:size] + "...")


def without_secrets(text: str) -> str:
    return _SECRET.sub(r"\1\2\3...", text)


def client_text(text: str) -> str:
    """An HTTP client's own message, which may quote the request, for one of ours."""
    return excerpt(without_secrets(_QUOTED.sub(r"\1...", text[:4000])), 500)
