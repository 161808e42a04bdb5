"""Windows bitmaps."""

from contextlib import ExitStack
from pathlib import Path

from PIL.BmpImagePlugin import BmpImageFile

from boostdenoise.files.formats import pillow
from boostdenoise.files.picture import Picture

_MOST_DPI = (2**31 - 1) * 0.0254


def read(path: Path, resources: ExitStack) -> Picture:
    with BmpImageFile(path) as image:
        return pillow.picture_of(image)


def obstacle(picture: Picture) -> str | None:
    return picture.beyond_a_photograph(("uint8",), 2**31 - 1, holds_alpha=False)


def write(picture: Picture, path: Path) -> list[str]:
    if picture.dpi and max(picture.dpi) <= _MOST_DPI:
        return pillow.save(picture, path, "BMP", ["dpi"])
    return pillow.save(picture, path, "BMP", [], dpi=(0, 0))
