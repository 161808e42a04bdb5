"""A copy of a TIFF with other pixels.

Makers' tags, EXIF and index maps hold offsets that only their makers know of, so nothing in the
copy moves. New pixels take the place of the old ones, or go to the end where they do not fit.
"""

import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import (
    COMPRESSION,
    DATATYPE,
    FILLORDER,
    PHOTOMETRIC,
    PLANARCONFIG,
    PREDICTOR,
    SAMPLEFORMAT,
    TIFF,
)

from boostdenoise.files.formats.directories import JPEG_TAGS, Directories, Value
from boostdenoise.files.formats.tiff import ome
from boostdenoise.files.formats.tiff.pages import Meaning
from boostdenoise.files.formats.tiff.reading import Original
from boostdenoise.files.formats.tiff.stacks import PageStack
from boostdenoise.files.picture import Layer

_DESCRIPTION, _COLOUR_TABLE = 270, 320
_EXTREME_VALUES = (280, 281, 340, 341)
_SAMPLE_FORMATS = {"u": SAMPLEFORMAT.UINT, "i": SAMPLEFORMAT.INT, "f": SAMPLEFORMAT.IEEEFP}

#: New values by tag code. None removes a tag.
_Changes = dict[int, tuple[DATATYPE, list[int]] | None]


class CannotRewrite(Exception):
    """What is asked for does not fit into the original's structure."""


def rewrite(original: Original, layers: list[Layer], path: Path) -> None:
    file, pairs = original.file, list(zip(original.stacks, layers, strict=True))
    dtypes = {str(stack.meaning(0).page.dtype): layer.dtype.name for stack, layer in pairs}
    if file.is_micromanager and any(old != new for old, new in dtypes.items()):
        raise CannotRewrite  # Its index map would lead readers to the old pixels.
    if ome.is_in_name(path) and not (original.xml or ome.is_in_name(Path(file.filename))):
        raise CannotRewrite  # A copy would be an OME-TIFF in name only.
    shutil.copyfile(file.filehandle.path, path)
    with path.open("r+b") as copy:
        directories = Directories(copy)
        changes: dict[int, _Changes] = {}
        try:
            # All pixels first, as ImageJ reads a stack as one run.
            taken: set[int] = set()
            for stack, layer in pairs:
                changes |= _put_pixels(directories, stack, layer, taken)
            for offset, tags in changes.items():
                directories.update(offset, _entries(directories, tags))
            xml = original.xml and ome.with_dtypes(original.xml, dtypes)
            if xml and xml != file.pages.first.description:
                text = xml.encode() + b"\0"
                entry = directories.entry(_DESCRIPTION, Value(DATATYPE.ASCII, len(text), text))
                directories.update(directories.first, {_DESCRIPTION: entry})
        except OverflowError as error:
            raise CannotRewrite from error


def _entries(directories: Directories, tags: _Changes) -> dict[int, bytes | None]:
    return {
        code: new and directories.entry(code, directories.integers(*new))
        for code, new in tags.items()
    }


def _put_pixels(
    directories: Directories, stack: PageStack, layer: Layer, taken: set[int]
) -> dict[int, _Changes]:
    """Write a stack's pixels, and return what has to change in the directories at each offset."""
    changes, page_shape = {}, stack.meaning(0).shape
    pages = (page for i in layer.indices() for page in layer.plane(i).reshape(-1, *page_shape))
    for position, samples in enumerate(pages):
        encoding = _Encoding(stack.meaning(position), samples.dtype)
        page = encoding.meaning.page
        places = [
            (offset and offset + stack.shift(position, page), room)
            for offset, room in zip(page.dataoffsets, page.databytecounts, strict=True)
        ]
        offsets, counts = [], []
        for number, piece in enumerate(encoding.pieces(samples)):
            offset, room = places[number] if number < len(places) else (0, 0)
            if encoding.may_stay and offset and offset not in taken and len(piece) <= room:
                taken.add(offset)  # Equal pieces may have shared one place.
                directories.put(offset, piece)
            else:
                offset = directories.append(piece, aligned=position == number == 0)
            offsets.append(offset)
            counts.append(len(piece))
        if position < len(stack.pages) and (tags := encoding.tags(offsets, counts)):
            changes[page.offset] = tags
    return changes


class _Encoding:
    """How new samples are stored in a page: as before if uncompressed, and otherwise deflated."""

    def __init__(self, meaning: Meaning, dtype: np.dtype) -> None:
        self.meaning, self._dtype, page = meaning, dtype, meaning.page
        self._is_retyped = dtype != meaning.dtype
        self._is_packed = meaning.bits < 16 and meaning.bits != 8 and not self._is_retyped
        self._bits = meaning.bits if self._is_packed else 8 * dtype.itemsize
        self._is_deflated = page.compression != COMPRESSION.NONE
        # Not every reader undoes the differences of wider types.
        self._is_differenced = self._is_deflated and dtype.kind != "f" and self._bits in (8, 16)
        self.may_stay = self._is_deflated or self._bits == page.bitspersample

    def pieces(self, samples: np.ndarray) -> Iterator[bytes]:
        """The page's strips or tiles."""
        page, samples = self.meaning.page, self.meaning.flip_signs(samples)
        height, width = page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth
        if page.is_tiled:
            margins = (0, -page.imagelength % height), (0, -page.imagewidth % width), (0, 0)
            samples = np.pad(samples, margins)
        count = samples.shape[-1] if page.planarconfig == PLANARCONFIG.SEPARATE else 1
        for part in np.split(samples, count, -1):
            for top in range(0, page.imagelength, height):
                for left in range(0, page.imagewidth, width):
                    yield self._encoded(part[top : top + height, left : left + width])

    def _encoded(self, piece: np.ndarray) -> bytes:
        if self._is_differenced:
            piece = np.diff(piece, axis=1, prepend=piece.dtype.type(0))
        if self._is_packed:
            bits = piece[..., None] >> np.arange(self._bits, dtype=np.uint8)[::-1] & 1
            piece = np.packbits(bits.reshape(len(piece), -1), axis=1)
        stored = piece.astype(piece.dtype.newbyteorder(self.meaning.page.parent.byteorder))
        return zlib.compress(stored.tobytes()) if self._is_deflated else stored.tobytes()

    def tags(self, offsets: list[int], counts: list[int]) -> _Changes:
        """The tags that differ from the page's, given where its pieces now are."""
        page, photometric = self.meaning.page, self.meaning.photometric
        count = self.meaning.shape[-1]
        if photometric == PHOTOMETRIC.PALETTE and self._is_retyped:
            photometric = PHOTOMETRIC.MINISBLACK  # As ImageJ stores deep images with a table.
        compression = COMPRESSION.ADOBE_DEFLATE if self._is_deflated else COMPRESSION.NONE
        predictor = PREDICTOR.HORIZONTAL if self._is_differenced else PREDICTOR.NONE
        stored_count, kind = page.samplesperpixel, _SAMPLE_FORMATS[self._dtype.kind]
        old_and_new = {
            "BitsPerSample": ([page.bitspersample] * stored_count, [self._bits] * count),
            "Compression": ([page.compression], [compression]),
            "PhotometricInterpretation": ([page.photometric], [photometric]),
            "FillOrder": ([page.fillorder], [FILLORDER.MSB2LSB]),
            "SamplesPerPixel": ([stored_count], [count]),
            "Predictor": ([page.predictor], [predictor]),
            "SampleFormat": ([page.sampleformat] * stored_count, [kind] * count),
        }
        shorts: dict[str, Any] = {
            name: new for name, (old, new) in old_and_new.items() if old != new
        }
        tags: _Changes = {TIFF.TAGS[name]: (DATATYPE.SHORT, new) for name, new in shorts.items()}
        if (offsets, counts) != (list(page.dataoffsets), list(page.databytecounts)):
            long = DATATYPE.LONG8 if page.parent.is_bigtiff else DATATYPE.LONG
            piece = "Tile" if page.is_tiled else "Strip"
            tags[TIFF.TAGS[f"{piece}Offsets"]] = long, offsets
            tags[TIFF.TAGS[f"{piece}ByteCounts"]] = long, counts
        outdated = [*_EXTREME_VALUES] if shorts.keys() & {"BitsPerSample", "SampleFormat"} else []
        if self.meaning.is_paletted:
            outdated.append(_COLOUR_TABLE)
        if photometric != PHOTOMETRIC.YCBCR and self._is_deflated:
            outdated += JPEG_TAGS
        return tags | {code: None for code in outdated if code in page.tags}
