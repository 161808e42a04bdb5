"""Windows bitmaps."""

import io
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from PIL.BmpImagePlugin import BmpImageFile

from boostdenoise.files.formats import pillow
from boostdenoise.files.picture import Picture

_COLOUR_SPACE = slice(70, 74)
_MOST_DPI = (2**31 - 1) * 0.0254


def read(path: Path, resources: ExitStack) -> Picture:
    content = path.read_bytes()
    picture = pillow.picture_of(BmpImageFile(io.BytesIO(content)))
    has_profile = content[_COLOUR_SPACE] in (b"DEBM", b"KNIL")  # Pillow does not read it.
    return replace(picture, private=("the ICC profile",) if has_profile else ())


def obstacle(picture: Picture) -> str | None:
    return picture.beyond_a_photograph(("uint8",), 2**31 - 1, holds_alpha=picture.layers[0].is_rgb)


def write(picture: Picture, path: Path) -> list[str]:
    if picture.dpi and max(picture.dpi) <= _MOST_DPI:
        return pillow.save(picture, path, "BMP", ["dpi"])
    return pillow.save(picture, path, "BMP", [], dpi=(0, 0))
