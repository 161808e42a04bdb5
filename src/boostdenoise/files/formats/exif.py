"""EXIF blocks. They pass from file to file as bytes, and odd ones never block sound pixels."""

import io
import struct
from contextlib import suppress
from pathlib import Path

from PIL.ExifTags import IFD, Base
from tifffile import DATATYPE

from boostdenoise.files.formats.directories import Directories

#: What precedes the block in a JPEG, and in Pillow's `info`.
PREFIX = b"Exif\0\0"
#: What reading a malformed block raises.
MALFORMED = (KeyError, struct.error, MemoryError, OverflowError, RecursionError)

_EMPTY = {"<": b"II*\0\x08\0\0\0" + bytes(6), ">": b"MM\0*\0\0\0\x08" + bytes(6)}
_DIRECTORIES = (IFD.Exif, IFD.GPSInfo, IFD.Interop)
_MAIN_TAGS = {
    *(Base.DocumentName, Base.Make, Base.Model, Base.Orientation, Base.PageName, Base.Software),
    *(Base.DateTime, Base.Artist, Base.Copyright, *_DIRECTORIES),
}


def orientation(block: bytes | None) -> int:
    """The code that turns the pixels upright."""
    with suppress(*MALFORMED):
        directories = Directories(io.BytesIO(block or b""))
        return directories.integer(dict(directories.entries(directories.first))[Base.Orientation])
    return 1


def without_orientation(block: bytes) -> bytes | None:
    """The block with all else where it was, or None if it is malformed."""
    with suppress(*MALFORMED):
        directories = Directories(edited := io.BytesIO(block))
        directories.update(directories.first, {Base.Orientation: None})
        return edited.getvalue()
    return None


def from_tiff(path: Path, with_description: bool) -> tuple[bytes | None, set[int]]:
    """A block with what a TIFF has of EXIF, and the codes of the tags that it holds in full."""
    wanted = _MAIN_TAGS | ({Base.ImageDescription} if with_description else set())
    with suppress(*MALFORMED), path.open("rb") as file:
        source = Directories(file)
        target = Directories(block := io.BytesIO(_EMPTY[source.byteorder]))
        entries = [(code, entry) for code, entry in source.entries(source.first) if code in wanted]
        copies, whole = _copy(entries, source, target)
        target.update(target.first, copies)
        return block.getvalue() if copies else None, whole
    return None, set()


def _copy(
    entries: list[tuple[int, bytes]], source: Directories, target: Directories
) -> tuple[dict[int, bytes], set[int]]:
    """The entries for `target`, and the codes of those that lack nothing."""
    copies, whole = {}, set()
    for code, entry in entries:
        if code in _DIRECTORIES:
            inner = source.entries(source.integer(entry))
            inner_copies, inner_whole = _copy(inner, source, target)
            offset = target.add(list(inner_copies.values()))
            copies[code] = target.entry(code, target.integers(DATATYPE.LONG, [offset]))
            whole |= {code} if inner_whole == dict(inner).keys() else set()
        elif code != Base.MakerNote:  # Once moved, its own offsets would point to nothing.
            copies[code] = target.entry(code, source.value(entry))
            whole.add(code)
    return copies, whole
