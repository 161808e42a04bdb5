"""PNG, chunk by chunk. imagecodecs handles the pixels, as Pillow cuts 16-bit colour to 8 bits."""

import struct
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs

from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats import exif
from boostdenoise.files.picture import Layer, Picture, check_size

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_ENCODING = (*_PIXELS, b"hIST", b"sBIT", b"iDOT")
_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"
_INCH = 0.0254
_LARGEST_NUMBER = 2**31 - 1
_LARGEST_PROFILE = 2**26

_Chunk = tuple[bytes, bytes]


@dataclass(frozen=True)
class _Original:
    chunks: list[_Chunk]
    trailer: bytes


def read(path: Path, resources: ExitStack) -> Picture:
    original = _split(path.read_bytes())
    found = dict(original.chunks)
    width, height = struct.unpack_from(">II", found[b"IHDR"])
    check_size(width * height)
    if b"acTL" in found and int.from_bytes(found[b"acTL"][:4], "big") > 1:
        raise ImageFileError("it is animated; save its frames as a multi-page TIFF")
    pixels = imagecodecs.png_decode(_joined(c for c in original.chunks if c[0] in _PIXELS))
    metadata: dict[str, Any] = {}
    private = {}
    for name, content in original.chunks:
        metadata |= (common := _common_metadata(name, content))
        if not common and name not in _ENCODING:
            private[name] = name.decode("latin-1")
    return Picture(
        [Layer.plain(pixels, exif.orientation(metadata.get("exif")))],
        original=original,
        private=(f"the PNG chunks {', '.join(private.values())}",) if private else (),
        **metadata,
    )


def obstacle(picture: Picture) -> str | None:
    return picture.beyond_a_photograph(("uint8", "uint16"), _LARGEST_NUMBER)


def write(picture: Picture, path: Path) -> list[str]:
    plane = picture.photograph(upright=not picture.exif)
    header, *pixels, end = _split(bytes(imagecodecs.png_encode(plane, 4))).chunks
    if not isinstance(original := picture.original, _Original):
        chunks = _chunks_for(picture)
        path.write_bytes(_joined([header, *chunks.values(), *pixels, end]))
        return picture.metadata_beyond(*chunks)

    # A background colour is in terms of the old depth and palette.
    is_recoded = header[1][8:10] != original.chunks[0][1][8:10]
    names = [name for name, _ in original.chunks]
    dropped = (*_ENCODING, b"bKGD") if is_recoded else (b"IHDR", b"IDAT", b"IEND", b"iDOT")
    before, after = (
        [chunk for chunk in part if chunk[0] not in dropped]
        for part in (
            original.chunks[: names.index(b"IDAT")],
            original.chunks[names.index(b"IDAT") :],
        )
    )
    path.write_bytes(_joined([header, *before, *pixels, *after, end]) + original.trailer)
    return ["the background colour (bKGD)"] if is_recoded and b"bKGD" in names else []


def _common_metadata(name: bytes, content: bytes) -> dict[str, Any]:
    """What other formats can hold of a chunk, as an attribute of `Picture`."""
    with suppress(zlib.error, struct.error, ValueError):
        if name == b"iCCP":
            packed = content[content.index(0) + 2 :]
            return {"icc_profile": zlib.decompressobj().decompress(packed, _LARGEST_PROFILE)}
        if name == b"cICP":
            return {"cicp": struct.unpack_from("BB", content)}
        if name == b"eXIf":
            return {"exif": content.removeprefix(exif.PREFIX)}
        if name == b"iTXt" and content.startswith(_XMP):
            return {"xmp": content.removeprefix(_XMP)}
        if name == b"pHYs" and content.endswith(b"\1"):
            return {"dpi": tuple(_INCH * count for count in struct.unpack_from(">II", content))}
    return {}


def _chunks_for(picture: Picture) -> dict[str, _Chunk]:
    """A chunk for each attribute of a picture from another format."""
    chunks = {}
    if picture.cicp:
        chunks["cicp"] = b"cICP", bytes([*picture.cicp, 0, 1])
    if picture.icc_profile:
        chunks["icc_profile"] = b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc_profile)
    if picture.exif:
        chunks["exif"] = b"eXIf", picture.exif
    if picture.xmp:
        chunks["xmp"] = b"iTXt", _XMP + picture.xmp
    if picture.dpi and all(1 <= dpi / _INCH <= _LARGEST_NUMBER for dpi in picture.dpi):
        chunks["dpi"] = b"pHYs", struct.pack(">IIB", *(round(d / _INCH) for d in picture.dpi), 1)
    return chunks


def _split(content: bytes) -> _Original:
    chunks: list[_Chunk] = []
    position = len(_SIGNATURE)
    while not chunks or chunks[-1][0] != b"IEND":
        head = content[position : position + 8]
        length, name = int.from_bytes(head[:4], "big"), head[4:]
        chunk = name, content[position + 8 : position + 8 + length]
        position += length + 12
        is_altered = name in _PIXELS and content[position - 4 : position] != _checksum(*chunk)
        if is_altered or position > len(content):
            raise ImageFileError("it is truncated or damaged; copy it again")
        chunks.append(chunk)
    return _Original(chunks, content[position:])


def _joined(chunks: Iterable[_Chunk]) -> bytes:
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(content)) + name + content + _checksum(name, content)
        for name, content in chunks
    )


def _checksum(name: bytes, content: bytes) -> bytes:
    return struct.pack(">I", zlib.crc32(content, zlib.crc32(name)))
