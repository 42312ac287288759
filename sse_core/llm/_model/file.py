"""A file in a user's message."""

import base64
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec.structs import force_setattr

from ..._text import excerpt

PDF = "application/pdf"
_USUAL_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/*")


class File(msgspec.Struct, frozen=True, omit_defaults=True):
    """An image, a PDF, a text or any other file, given by its `data` or by its `url`.

    A `data:` URL becomes `data`. No other URL is ever opened: the provider fetches it.
    """

    media_type: str
    data: bytes | None = None
    url: str | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if (self.data is None) == (self.url is None):
            raise ValueError("a File needs either data or a url")
        if not isinstance(self.data, bytes | None):
            raise TypeError(f"a File's data is bytes, not a {type(self.data).__name__}")
        if self.url and self.url[:5].lower() == "data:":
            force_setattr(self, "data", _data_in(self.url))
            force_setattr(self, "url", None)


def _data_in(url: str) -> bytes:
    header, comma, payload = url.partition(",")
    if not comma:
        raise ValueError("a data: URL needs a comma")
    data = unquote_to_bytes(payload)
    return base64.b64decode(data, validate=True) if header.lower().endswith(";base64") else data


def type_of(file: File) -> str:
    return file.media_type.partition(";")[0].strip().lower()


def in_base64(file: File) -> str:
    return base64.b64encode(file.data or b"").decode()


def url_of(file: File) -> str:
    return file.url or f"data:{type_of(file)};base64,{in_base64(file)}"


def is_on_the_web(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))


def usual_kind(file: File) -> str | None:
    """What both OpenAI and Anthropic take: "image" or "pdf", as data or from the web."""
    if file.url and not is_on_the_web(file.url):
        return None
    return "image" if type_of(file) in _USUAL_IMAGES else "pdf" if type_of(file) == PDF else None


def text_in(file: File) -> str | None:
    """None unless it is a text file whose data is here."""
    kind = type_of(file)
    is_text = kind.startswith("text/") or kind.endswith(("/json", "/xml", "+json", "yaml"))
    try:
        return file.data.decode("utf-8-sig") if is_text and file.data is not None else None
    except UnicodeError:
        raise refusal(file, "its text is not UTF-8") from None


def refusal(file: File, why: str) -> ValueError:
    name = file.name or (file.url or "with no name").partition("?")[0]
    return ValueError(
        f"the file {excerpt(name)} ({excerpt(file.media_type)}) cannot be sent: {why}"
    )
