"""AVIF. Files of 10 or 12 bits, which Pillow would cut to 8, are read as 16-bit."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from boostdenoise.files.formats import exif, pillow
from boostdenoise.files.picture import Layer, Picture, unless_srgb

# Pillow reports neither the depth nor the colour space, which these boxes hold.
_CODEC = re.compile(rb"av1C\x81.(.)", re.DOTALL)
_COLOURS = re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL)
_IS_DEEP, _HAS_TWELVE_BITS = 0x40, 0x20


def read(path: Path, resources: ExitStack) -> Picture:
    with AvifImageFile(path) as image:
        picture = pillow.picture_of(image)
    content = path.read_bytes()
    boxes = content.partition(b"mdat")[0]
    flags = codec[1][0] if (codec := _CODEC.search(boxes)) else 0
    if flags & _IS_DEEP:
        white = 4095 if flags & _HAS_TWELVE_BITS else 1023
        pixels = np.round(imagecodecs.avif_decode(content) * np.float32(65535 / white))
        layer = Layer.plain(pixels.astype(np.uint16), picture.layers[0].orientation)
        picture = replace(picture, layers=[layer])
    colours = _COLOURS.search(boxes)
    private = ["the gain map"] if b"tmap" in boxes else []
    if b"Exif" in boxes and picture.exif and picture.exif not in content:
        private.append("any maker note or non-ASCII text in EXIF")  # Pillow has re-encoded it.
    return replace(
        picture,
        cicp=unless_srgb(colours[1][0], colours[2][0]) if colours else None,
        private=tuple(private),
    )


def obstacle(picture: Picture) -> str | None:
    return picture.beyond_a_photograph(("uint8",), 32768)


def write(picture: Picture, path: Path) -> list[str]:
    # Pillow re-encodes EXIF that has an orientation, so the pixels are turned instead.
    held, block = ["icc_profile", "xmp"], picture.exif and exif.without_orientation(picture.exif)
    if block:
        upright = Layer.plain(picture.photograph(upright=True))
        picture, held = replace(picture, layers=[upright], exif=block), [*held, "exif"]
    sampling = "4:4:4" if picture.layers[0].is_rgb else "4:0:0"
    return pillow.save(picture, path, "AVIF", held, quality=95, subsampling=sampling)
