"""A multipart form as the fields of the equal JSON request.

Starlette's form reader keeps every small file in memory and an open file for every large one, and drops the
last file of a cut-off body without a word. This one holds a single part at a time.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from models.data.folders import printable
from models.errors import InvalidInput
from service.problems import MalformedBody
from workers.limits import MAX_CLASSES, MAX_ITEMS, check_limit
from workers.uploads import Upload

_CHUNK_BYTES = 2**20
_MAX_PARTS = MAX_ITEMS + 2 * MAX_CLASSES + 100
_CLASS_FIELD = re.compile(r"(support|description)\[(.*)\]", re.DOTALL)
_LIST_FIELDS = {"query": "queries", "image": "images", "example": "examples"}


@dataclass
class _Part:
    headers: list[tuple[bytearray, bytearray]] = field(default_factory=list)
    chunks: list[bytes] = field(default_factory=list)

    def disposition(self, option: bytes) -> bytes | None:
        header = next((value for name, value in self.headers if name.lower() == b"content-disposition"), b"")
        value = parse_options_header(bytes(header))[1].get(option)
        # Browsers and curl send a quotation mark in a name as %22.
        return None if value is None else value.replace(b"%22", b'"')


def read_form(body: IO[bytes], boundary: bytes, upload: Upload) -> dict[str, Any]:
    """`support[NAME]`, `query`, `image` and `example` parts are files. Other parts are text."""
    fields: dict[str, Any] = {}
    classes: dict[str, dict[str, Any]] = {}
    descriptions: dict[str, str] = {}
    for number, part in enumerate(_parts(body, boundary), 1):
        check_limit(number, _MAX_PARTS, "form parts")
        name_bytes, filename = part.disposition(b"name") or b"", part.disposition(b"filename")
        name, data = _text(printable(name_bytes), name_bytes), b"".join(part.chunks)
        match = _CLASS_FIELD.fullmatch(name)
        if match and match[1] == "description":
            descriptions[match[2]] = _text(name, data)
        elif match:
            spec = classes.setdefault(match[2], {"name": match[2], "examples": []})
            if data or filename:  # `support[NAME]=` declares a class with no examples
                spec["examples"].append(_item(name, filename, data, upload))
        elif name in _LIST_FIELDS:
            items = fields.setdefault(_LIST_FIELDS[name], [])
            items.append(_item(name, filename, data, upload))
        elif filename is not None or name in ("classes", *_LIST_FIELDS.values()):
            raise InvalidInput(
                f"The form field {name[:60]!r} is not known. Send examples as `support[CLASS NAME]`, "
                "queries as `query`, and images to embed as `image`."
            )
        elif data:
            fields[name] = _text(name, data)
    for name, description in descriptions.items():
        if name not in classes:
            raise InvalidInput(
                f"The form describes {name[:200]!r}, which is not one of its classes. Correct the name, or "
                "add an empty `support[NAME]` field for a class with no examples."
            )
        classes[name]["description"] = description
    return fields | ({"classes": list(classes.values())} if classes else {})


def _item(name: str, filename: bytes | None, data: bytes, upload: Upload) -> dict[str, str | None]:
    if filename is None:
        raise InvalidInput(
            f"The form field {name[:260]!r} is text, not a file. Give it a file name; with curl, put @ "
            "before the path."
        )
    return {"id": printable(filename), "sha256": upload.add(data)}


def _text(name: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"The form field {name[:260]!r} is not text in UTF-8.") from None


def _parts(body: IO[bytes], boundary: bytes) -> Iterator[_Part]:
    parts: list[_Part] = []
    complete: list[_Part] = []
    ended: list[bool] = []
    try:
        parser = MultipartParser(
            boundary,
            {
                "on_part_begin": lambda: parts.append(_Part()),
                "on_header_begin": lambda: parts[-1].headers.append((bytearray(), bytearray())),
                "on_header_field": lambda data, start, end: parts[-1].headers[-1][0].extend(data[start:end]),
                "on_header_value": lambda data, start, end: parts[-1].headers[-1][1].extend(data[start:end]),
                "on_part_data": lambda data, start, end: parts[-1].chunks.append(data[start:end]),
                "on_part_end": lambda: complete.append(parts.pop()),
                "on_end": lambda: ended.append(True),
            },
        )
        while chunk := body.read(_CHUNK_BYTES):
            parser.write(chunk)
            yield from complete
            complete.clear()
    except FormParserError:
        raise MalformedBody("The body is not multipart with the boundary that Content-Type names.") from None
    if not ended:
        raise MalformedBody("The multipart body ends before its closing boundary. Send it again.")
