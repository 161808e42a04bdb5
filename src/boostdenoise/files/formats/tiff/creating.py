"""A new TIFF or OME-TIFF, for a picture whose own file cannot be copied."""

import io
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffWriter

from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats import exif
from boostdenoise.files.formats.directories import ENCODING_TAGS, Directories
from boostdenoise.files.formats.tiff import ome
from boostdenoise.files.picture import Layer, Picture

_ORIENTATION, _XMP, _RESOLUTION = 274, 700, (282, 283, 296)
_HEADER = 8


def create(picture: Picture, path: Path) -> list[str]:
    layers = picture.layers
    if reason := next((layer.tiff_only for layer in layers if layer.tiff_only), None):
        raise ImageFileError(f"a TIFF with {reason} can only stay a plain .tif, of under 4 GB")
    is_ome = ome.is_in_name(path) or any(layer.ome for layer in layers)
    is_big = sum(prod(a.samples.shape) * a.dtype.itemsize for a in layers) > 2**32 - 2**25
    byteorder, exif_entries = None, {}
    if picture.exif and not is_big:
        with suppress(*exif.MALFORMED):
            block = Directories(io.BytesIO(picture.exif))
            byteorder, exif_entries = block.byteorder, dict(block.entries(block.first))

    with TiffWriter(path, bigtiff=is_big, byteorder=byteorder, ome=is_ome) as file:
        if picture.exif and exif_entries:
            # EXIF is a TIFF with no pixels. At the file's start, all its offsets stay true.
            file.filehandle.write(picture.exif[_HEADER:])
        for layer in layers:
            file.write(**_arguments(layer, picture, is_ome))
    with path.open("r+b") as written:
        directories = Directories(written)
        own = {code for code, _ in directories.entries(directories.first)}
        own -= set() if picture.dpi else set(_RESOLUTION)
        wanted = {c: e for c, e in exif_entries.items() if c not in own | ENCODING_TAGS}
        directories.update(directories.first, wanted)
    held = ["icc_profile", "xmp", "dpi", "ome"]
    return picture.metadata_beyond(*held, *["exif"] * bool(exif_entries))


def _arguments(layer: Layer, picture: Picture, is_ome: bool) -> dict[str, Any]:
    *leading, height, width, count = layer.samples.shape
    plane = (height, width, count) if count > 1 else (height, width)
    axes = layer.ome_axes if is_ome else layer.axes
    extras = range(3 if layer.is_rgb else 1, count)
    tags: list[Any] = [(_XMP, "B", len(picture.xmp), picture.xmp, True)] if picture.xmp else []
    if layer.orientation != 1:
        tags.append((_ORIENTATION, "H", 1, layer.orientation, False))
    return {
        "data": (np.reshape(layer.plane(index), plane) for index in layer.indices()),
        "shape": (*leading, *plane),
        "dtype": layer.dtype,
        "photometric": "rgb" if layer.is_rgb else "minisblack",
        "planarconfig": "contig" if count > 1 else None,
        "extrasamples": ["unassalpha" if s in layer.alpha else "unspecified" for s in extras]
        or None,
        "compression": "zlib",
        "iccprofile": picture.icc_profile,
        "resolution": picture.dpi and tuple(map(float, picture.dpi)),
        "software": False,
        "extratags": tags,
        "metadata": {"axes": axes + "YXS"[: len(plane)], **layer.ome} if is_ome or axes else None,
    }
