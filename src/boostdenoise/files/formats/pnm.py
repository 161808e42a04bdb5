"""Netpbm's PGM and PPM, and PBM to read. Pillow would cut 16-bit colour to 8 bits."""

from contextlib import ExitStack
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats import pillow
from boostdenoise.files.picture import Layer, Picture, check_size


def read(path: Path, resources: ExitStack) -> Picture:
    content = path.read_bytes()
    with PpmImageFile(path) as image:
        check_size(image.width * image.height)
        codec, _, start, arguments = image.tile[0]
        private = ("the comment",) if b"#" in content[:start] else ()
        # Pillow passes the value of white to its decoder, unless that is the type's largest.
        white = 65535 if image.mode == "I" else 255
        if codec != "raw" and isinstance(arguments, tuple):
            white = arguments[-1]
        shape = image.height, image.width, len(image.getbands())
        if content.startswith(content[:2], start + prod(shape) * (1 + (white > 255))):
            raise ImageFileError("it holds several images; save them as a multi-page TIFF")
        if white < 256:
            return replace(pillow.picture_of(image), private=private)
    if codec == "ppm_plain":
        values = np.array(content[start:].split(), np.uint16)
    else:
        values = np.frombuffer(content, ">u2", prod(shape), start)
    layer = Layer.plain(values.reshape(shape), ceiling=white if white < 65535 else None)
    return Picture([layer], private=private)


def obstacle(picture: Picture) -> str | None:
    return picture.beyond_a_photograph(("uint8", "uint16"), 2**31 - 1, holds_alpha=False)


def write(picture: Picture, path: Path) -> list[str]:
    pixels = picture.photograph(upright=True)
    white = picture.layers[0].ceiling or np.iinfo(pixels.dtype).max
    header = f"P{5 if pixels.ndim == 2 else 6}\n{pixels.shape[1]} {len(pixels)}\n{white}\n"
    path.write_bytes(header.encode() + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes())
    return picture.metadata_beyond()
