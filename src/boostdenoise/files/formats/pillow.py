"""What the formats that go through Pillow share."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats import exif
from boostdenoise.files.picture import Layer, Picture, check_size


def picture_of(image: Image.Image) -> Picture:
    """The content of a file that one of Pillow's plugins has opened."""
    check_size(image.width * image.height)
    if getattr(image, "is_animated", False):
        raise ImageFileError("it is animated; save its frames as a multi-page TIFF")
    metadata = metadata_of(image)
    pixels = np.array(image.convert({"1": "L", "P": "RGB"}.get(image.mode, image.mode)))
    return Picture([Layer.plain(pixels, exif.orientation(metadata["exif"]))], **metadata)


def metadata_of(image: Image.Image) -> dict[str, Any]:
    """Attributes for a `Picture`."""
    metadata = {key: image.info.get(key) for key in ("icc_profile", "exif", "xmp", "dpi")}
    metadata["exif"] = metadata["exif"] and metadata["exif"].removeprefix(exif.PREFIX)
    metadata["dpi"] = metadata["dpi"] if all(metadata["dpi"] or ()) else None
    return metadata


def encode(pixels: np.ndarray, kind: str, **options: Any) -> bytes:
    """A file's content. Pillow's own writing to a file does not notice every short write."""
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


def save(picture: Picture, path: Path, kind: str, held: Sequence[str], **options: Any) -> list[str]:
    """Write a picture with its attributes `held`, and return the names of the others."""
    metadata = {key: value for key in held if (value := getattr(picture, key))}
    if "exif" in metadata:
        metadata["exif"] = exif.PREFIX + metadata["exif"]
    pixels = picture.photograph(upright="exif" not in metadata)
    path.write_bytes(encode(pixels, kind, **metadata, **options))
    return picture.metadata_beyond(*held)
