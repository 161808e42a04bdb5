"""TIFF. A TIFF's result is a copy of it with other pixels, so every tag stays as it is."""

from contextlib import suppress
from pathlib import Path

from boostdenoise.files.formats.tiff.creating import create
from boostdenoise.files.formats.tiff.reading import Original, read
from boostdenoise.files.formats.tiff.rewriting import CannotRewrite, rewrite
from boostdenoise.files.picture import Picture

__all__ = ["obstacle", "read", "write"]


def obstacle(picture: Picture) -> str | None:
    return None


def write(picture: Picture, path: Path) -> list[str]:
    if isinstance(picture.original, Original):
        with suppress(CannotRewrite):
            rewrite(picture.original, picture.layers, path)
            return []
    return create(picture, path)
