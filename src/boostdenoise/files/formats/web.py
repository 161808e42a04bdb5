"""PNG, JPEG and WebP: single pictures, whose metadata Pillow handles."""

import io
import struct
import threading
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from boostdenoise.errors import ImageFileError
from boostdenoise.files.picture import Layer, Picture, check_size

_PNG_HEADER = 33  # The signature and the IHDR chunk.
_LONGEST_SIDE = {"PNG": 2**31 - 1, "JPEG": 65500, "WEBP": 16383}
_pillow_limit = threading.Lock()


def _open(path: Path) -> Image.Image:
    # Pillow's own size limit is below some cameras' frames; `check_size` stands in for it.
    with _pillow_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=list(_LONGEST_SIDE))
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def read(path: Path) -> Picture:
    with _open(path) as image:
        check_size(image.width * image.height)
        # A JPEG's further frames are thumbnails and gain maps, not pages.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise ImageFileError("it is animated; save its frames as a multi-page TIFF")
        if image.mode == "CMYK":
            raise ImageFileError("it is a CMYK JPEG; save it as RGB or as TIFF")
        exif, info = image.getexif(), image.info
        # Pillow would cut 16-bit colour to 8 bits.
        pixels = (
            imagecodecs.png_decode(path.read_bytes()) if image.format == "PNG" else np.array(image)
        )
    layer = Layer.plain(pixels, exif.get(ExifTags.Base.Orientation, 1))
    return Picture(
        [layer],
        info.get("icc_profile"),
        info.get("exif"),
        info.get("xmp"),
        info.get("dpi"),
        _colour_chunks(info),
    )


def _colour_chunks(info: dict[Any, Any]) -> list[tuple[bytes, bytes]]:
    """The PNG chunks that, short of a profile, say how its values are to be displayed."""
    chunks = [(b"sRGB", bytes([info["srgb"]]))] if "srgb" in info else []
    for name, key in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if key in info:
            values = [round(value * 100_000) for value in np.ravel(info[key])]
            chunks.append((name, struct.pack(f">{len(values)}I", *values)))
    return chunks


def obstacle(picture: Picture, kind: str) -> str | None:
    """What of `picture` the format `kind` cannot hold, if anything."""
    layer = picture.layers[0]
    samples = layer.samples
    if len(picture.layers) > 1 or samples.size > np.prod(samples.shape[-3:]):
        return "several pages"
    if samples.dtype.name not in ("uint8", "uint16" if kind == "PNG" else ""):
        return f"{samples.dtype.name} values"
    if len(layer.groups) > 1 or len(layer.alpha) > 1:
        return f"{samples.shape[-1]} channels"
    if layer.alpha and kind == "JPEG":
        return "transparency"
    if max(samples.shape[-3:-1]) > _LONGEST_SIDE[kind]:
        return "an image this large"
    return layer.tiff_only


def write(picture: Picture, path: Path, kind: str) -> None:
    layer = picture.layers[0]
    pixels = np.ascontiguousarray(
        layer.samples.reshape(layer.samples.shape[-3:]), layer.samples.dtype.name
    )
    pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    exif = Image.Exif()
    exif.load(picture.exif or b"")
    if layer.orientation != 1:
        exif[ExifTags.Base.Orientation] = layer.orientation
    known = {
        "icc_profile": picture.icc_profile,
        "exif": exif,
        "xmp": picture.xmp,
        "dpi": picture.dpi,
    }
    metadata: dict[str, Any] = {key: value for key, value in known.items() if value}
    if kind == "PNG":
        encoded = bytes(imagecodecs.png_encode(pixels, level=4))
        path.write_bytes(
            encoded[:_PNG_HEADER] + _png_metadata(picture, metadata) + encoded[_PNG_HEADER:]
        )
    elif kind == "JPEG":
        Image.fromarray(pixels).save(path, kind, quality=97, subsampling=0, **metadata)
    else:
        Image.fromarray(pixels).save(path, kind, lossless=True, exact=True, **metadata)


def _png_metadata(picture: Picture, metadata: dict[str, Any]) -> bytes:
    """Chunks from a one-pixel file: imagecodecs writes no metadata, Pillow no 16-bit colour."""
    chunks, stream = PngImagePlugin.PngInfo(), io.BytesIO()
    for name, content in picture.png_chunks:
        chunks.add(name, content)
    if picture.xmp:
        chunks.add_itxt("XML:com.adobe.xmp", picture.xmp)
    Image.new("L", (1, 1)).save(stream, "PNG", pnginfo=chunks, **metadata)
    return stream.getvalue()[_PNG_HEADER : stream.getvalue().rindex(b"IDAT") - 4]
