"""WebP, written lossless."""

from contextlib import ExitStack
from pathlib import Path

from PIL.WebPImagePlugin import WebPImageFile

from boostdenoise.files.formats import pillow
from boostdenoise.files.picture import Picture


def read(path: Path, resources: ExitStack) -> Picture:
    with WebPImageFile(path) as image:
        return pillow.picture_of(image)


def obstacle(picture: Picture) -> str | None:
    return picture.beyond_a_photograph(("uint8",), 16383)


def write(picture: Picture, path: Path) -> list[str]:
    held = ("icc_profile", "exif", "xmp")
    return pillow.save(picture, path, "WEBP", held, lossless=True, exact=True)
