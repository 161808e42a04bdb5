"""EXIF blocks. They pass from file to file as bytes, and odd ones never block sound pixels."""

import io
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from boostdenoise.files.formats.directories import Directories

#: What precedes the block in a JPEG, and in Pillow's `info`.
PREFIX = b"Exif\0\0"

_Tag, _Directory = ExifTags.Base, ExifTags.IFD
_MAIN_TAGS = (
    *(_Tag.DocumentName, _Tag.Make, _Tag.Model, _Tag.Orientation),
    *(_Tag.PageName, _Tag.Software, _Tag.DateTime, _Tag.Artist, _Tag.Copyright),
)


def orientation(block: bytes | None) -> int:
    """The code that turns the pixels upright."""
    with suppress(Exception):
        exif = Image.Exif()
        exif.load(block or b"")
        return int(exif[_Tag.Orientation])
    return 1


def without_orientation(block: bytes) -> bytes | None:
    """The block with all else where it was, or None if it is malformed."""
    with suppress(KeyError, struct.error):
        directories = Directories(edited := io.BytesIO(block))
        directories.update(directories.first, {_Tag.Orientation: None})
        return edited.getvalue()
    return None


def from_tiff(path: Path, with_description: bool) -> tuple[bytes | None, set[int]]:
    """A block with what a TIFF has of EXIF, and the codes of the tags that it holds in full."""
    with suppress(Exception), path.open("rb") as file:
        source, exif = Image.Exif(), Image.Exif()
        source.load_from_fp(file)
        codes = [*_MAIN_TAGS, *[_Tag.ImageDescription] * with_description]
        exif.update(_as_stored({code: source[code] for code in codes if code in source}))
        whole = set(exif)
        for code in (_Directory.Exif, _Directory.GPSInfo):
            if tags := source.get_ifd(code):
                # A maker note would point to nothing once moved.
                kept = {
                    c: v for c, v in tags.items() if c not in (_Tag.MakerNote, _Directory.Interop)
                }
                exif[code] = _as_stored(kept)
                whole |= set() if _Tag.MakerNote in tags else {code}
        return exif.tobytes().removeprefix(PREFIX) if exif else None, whole
    return None, set()


def _as_stored(tags: dict[int, Any]) -> dict[int, Any]:
    """Pillow reads text as Latin-1, but would write all that is not ASCII as question marks."""
    return {c: v.encode("latin-1") if isinstance(v, str) else v for c, v in tags.items()}
