"""JPEG, segment by segment. What follows the image, such as a gain map or a video, stays."""

import io
import re
import struct
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import JpegImagePlugin

from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats import exif, pillow
from boostdenoise.files.formats.directories import Directories
from boostdenoise.files.picture import Layer, Picture, check_size

_QUALITY = {"quality": 97, "subsampling": 0}
_START, _END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_METADATA = (*range(0xE0, 0xF0), 0xFE)  # APP0 to APP15, and comments.
_XMP, _INDEX = b"http://ns.adobe.com/xap/1.0/\0", b"MPF\0"
_IN_ANY_FORMAT = (b"JFIF\0", b"ICC_PROFILE\0", exif.PREFIX, _XMP, _INDEX)
_NAMES = {0xE1: "extended XMP", 0xED: "IPTC", 0xFE: "the comment"}
_LARGEST_SEGMENT = 65533
_MOST_PIXELS_PER_BYTE = 8 * 64  # Each block of 8×8 takes a bit at the very least.


@dataclass(frozen=True)
class _Parts:
    """A file as its segments of metadata, the rest of its image, and what follows that."""

    metadata: list[bytes]
    image: bytes
    trailer: bytes
    content: bytes


def read(path: Path, resources: ExitStack) -> Picture:
    parts = _split(path.read_bytes())
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(parts.content))
    check_size(image.width * image.height)
    if image.width * image.height > _MOST_PIXELS_PER_BYTE * len(parts.image):
        raise ImageFileError("it is damaged, with fewer pixels than it declares")
    if image.mode == "CMYK":
        raise ImageFileError("it is a CMYK JPEG; save it as RGB or as TIFF")
    metadata = pillow.metadata_of(image)
    if not image.info.get("jfif_unit"):
        metadata["dpi"] = None  # Pillow has it from EXIF, which goes along, or else makes it up.
    private = [
        _NAMES.get(segment[1], f"the APP{segment[1] % 16} segment")
        for segment in parts.metadata
        if not segment[4:].startswith(_IN_ANY_FORMAT)
    ]
    if parts.trailer.strip(b"\0\xff"):
        private.append("what follows the image (a gain map, previews or a video)")
    layer = Layer.plain(np.array(image), exif.orientation(metadata["exif"]))
    return Picture([layer], original=parts, private=tuple(dict.fromkeys(private)), **metadata)


def obstacle(picture: Picture) -> str | None:
    return picture.beyond_a_photograph(("uint8",), 65500, holds_alpha=False)


def write(picture: Picture, path: Path) -> list[str]:
    if isinstance(original := picture.original, _Parts):
        image = _split(pillow.encode(picture.photograph(), "JPEG", **_QUALITY)).image
        content = bytearray(_START + b"".join(original.metadata) + image + original.trailer)
        for segment in original.metadata:
            if segment[4:].startswith(_INDEX):
                _mend_index(content, segment, original)
        path.write_bytes(content)
        return []

    fits = {
        "icc_profile": True,
        "exif": len(exif.PREFIX + (picture.exif or b"")) <= _LARGEST_SEGMENT,
        "xmp": len(_XMP + (picture.xmp or b"")) <= _LARGEST_SEGMENT,
        "dpi": all(1 <= dpi <= 65535 for dpi in picture.dpi or ()),
    }
    return pillow.save(picture, path, "JPEG", [key for key in fits if fits[key]], **_QUALITY)


def _split(content: bytes) -> _Parts:
    metadata, image, start, position = [], [], 2, 2
    while (marker := _MARKER.search(content, position)) and marker[0] != _END:
        position = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2], "big")
        if marker[0][1] in _METADATA:
            image.append(content[start : marker.start()])
            segment, start = content[marker.start() : position], position
            if not segment[4:].startswith(b"Adobe"):  # It says how the colours are encoded.
                metadata.append(segment)
    end = marker.end() if marker else len(content)  # The decoder judges a file with no end mark.
    return _Parts(metadata, b"".join([*image, content[start:end]]), content[end:], content)


def _mend_index(content: bytearray, segment: bytes, original: _Parts) -> None:
    """Make a multi-picture index (CIPA DC-007) point to where the further images now are."""
    start = content.index(segment) + 4 + len(_INDEX)
    end = len(content) - len(original.trailer)
    old_start = original.content.index(segment) + 4 + len(_INDEX)
    shift = end - start - (len(original.content) - len(original.trailer) - old_start)
    with suppress(*exif.MALFORMED):  # An index that was unreadable stays so.
        index = Directories(io.BytesIO(content[start:end]))
        order = index.byteorder
        length, table = struct.unpack(f"{order}4xII", dict(index.entries(index.first))[0xB002])
        for row in range(start + table, start + table + length, 16):
            size, offset = struct.unpack_from(f"{order}II", content, row + 4)
            new = (size, offset + shift) if offset else (end, 0)
            struct.pack_into(f"{order}II", content, row + 4, *new)
