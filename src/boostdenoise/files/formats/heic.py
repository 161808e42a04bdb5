"""HEIC, through pillow-heif. Files of 10 or 12 bits are read as 16-bit."""

import io
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif

from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats import exif
from boostdenoise.files.picture import Layer, Picture, check_size, unless_srgb

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


@dataclass(frozen=True)
class _Original:
    bits: int


def read(path: Path, resources: ExitStack) -> Picture:
    image = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
    check_size(image.size[0] * image.size[1])
    if len(image) > 1:
        raise ImageFileError("it holds several images; export them one by one")
    info = image.info
    pillow_heif.set_orientation(info)  # The decoder has turned the pixels already.
    colours = info.get("nclx_profile")
    has_more = info.get("aux") or info.get("depth_images")
    return Picture(
        [Layer.plain(np.array(image))],
        icc_profile=info.get("icc_profile"),
        cicp=colours
        and unless_srgb(colours["color_primaries"], colours["transfer_characteristics"]),
        exif=info["exif"].removeprefix(exif.PREFIX) if info.get("exif") else None,
        xmp=info.get("xmp"),
        original=_Original(info["bit_depth"]),
        private=("the gain map or depth map",) if has_more else (),
    )


def obstacle(picture: Picture) -> str | None:
    # The encoder keeps 10 of 16 bits.
    has_ten_bits = isinstance(picture.original, _Original) and picture.original.bits == 10
    return picture.beyond_a_photograph(("uint8", "uint16") if has_ten_bits else ("uint8",), 16384)


def write(picture: Picture, path: Path) -> list[str]:
    pixels, content = picture.photograph(upright=not picture.exif), io.BytesIO()
    mode = _MODES[np.atleast_3d(pixels).shape[-1]] + ";16" * (pixels.dtype == np.uint16)
    metadata: dict[str, Any] = {
        "icc_profile": picture.icc_profile,
        "exif": picture.exif and exif.PREFIX + picture.exif,
        "xmp": picture.xmp,
    }
    if picture.cicp:
        metadata["color_primaries"], metadata["transfer_characteristics"] = picture.cicp
    image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    image.save(content, quality=95, **{key: value for key, value in metadata.items() if value})
    path.write_bytes(content.getvalue())
    return picture.metadata_beyond("icc_profile", "cicp", "exif", "xmp")
