"""Citations and images, in whatever format they came, as the events that `useChat` has for them."""

from collections.abc import Iterator
from typing import Any

from ..._model.file import is_on_the_web
from ..._model.items import Extra, Part
from ..._model.json import JsonObject, as_object, as_objects, as_text, sent

_CITING = ("citation", "annotation", "groundingMetadata", "search_results")  # how such kinds begin


def sources_in(extra: Extra) -> Iterator[JsonObject]:
    return _sources(extra.data) if extra.kind.startswith(_CITING) else iter(())


def _sources(value: Any) -> Iterator[JsonObject]:
    """Each format nests them in its own way, but all name an address and a title alike."""
    for each in value if isinstance(value, list) else [value]:
        fields = {"url": each} if isinstance(each, str) else as_object(each)
        url = as_text(fields.get("url") or fields.get("uri"))
        title = as_text(
            fields.get("title") or fields.get("document_title") or fields.get("filename")
        )
        inner = [it for it in fields.values() if as_objects(it)]
        if is_on_the_web(url):  # and no script, since a page makes a link of it
            yield sent(type="source-url", sourceId=url, url=url, title=title or None)
        elif found := [source for it in inner for source in _sources(it)]:
            yield from found
        elif title or "document_index" in fields:
            title = title or f"Document {as_text(fields['document_index'])}"
            yield sent(type="source-document", sourceId=title, mediaType="text/plain", title=title)


def images_in(part: Part) -> list[JsonObject]:
    match part.native if part.kind == "other" and not part.native.get("thought") else None:
        case {"inlineData": {"mimeType": str(kind), "data": str(data)}} | {
            "type": "image",
            "mime_type": str(kind),
            "data": str(data),
        }:
            urls = [f"data:{kind};base64,{data}"]
        case {"type": "image_generation_call", "result": str(data)}:
            urls = [
                f"data:image/{as_text(part.native.get('output_format')) or 'png'};base64,{data}"
            ]
        case dict(native):
            images = as_objects(native.get("images")) or [native]
            urls = [as_text(as_object(image.get("image_url")).get("url")) for image in images]
        case _:
            urls = []
    shown = (url for url in urls if url.startswith("data:image/") or is_on_the_web(url))
    return [{"type": "file", "mediaType": _type_in(url), "url": url} for url in shown]


def _type_in(url: str) -> str:
    return url[5:100].partition(";")[0] if url.startswith("data:") else "image/*"
