"""Reading and writing image files without loss."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boostdenoise.atomic import replacing
from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats import npy, tiff, web
from boostdenoise.files.picture import Picture


class _Format(NamedTuple):
    read: Callable[[Path], Picture]
    obstacle: Callable[[Picture], str | None]
    write: Callable[[Picture, Path], None]


def _web(kind: str) -> _Format:
    return _Format(web.read, partial(web.obstacle, kind=kind), partial(web.write, kind=kind))


_FORMATS = {
    ".png": _web("PNG"),
    ".webp": _web("WEBP"),
    ".npy": _Format(npy.read, npy.obstacle, npy.write),
    **dict.fromkeys((".jpg", ".jpeg"), _web("JPEG")),
    **dict.fromkeys((".tif", ".tiff"), _Format(tiff.read, lambda picture: None, tiff.write)),
}


def is_image_name(path: Path) -> bool:
    """Whether the extension, in either case, is of a supported format."""
    return path.suffix.lower() in _FORMATS


def visible_files(folder: Path) -> list[Path]:
    """The files directly in `folder`, in order, less the hidden ones that systems leave there."""
    if not folder.is_dir():
        raise ImageFileError(f"{folder} is not a folder.")
    return sorted(
        path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")
    )


def _format_of(path: Path) -> _Format:
    if not is_image_name(path):
        raise ImageFileError(f"{path} is not of a supported type: {', '.join(sorted(_FORMATS))}.")
    return _FORMATS[path.suffix.lower()]


def read_picture(path: Path) -> Picture:
    """Everything in an image file, at its full depth."""
    read = _format_of(path).read
    try:
        return read(path)
    except (ImageFileError, FileNotFoundError, PermissionError) as error:
        raise ImageFileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # Each decoder has errors of its own.
        raise ImageFileError(
            f"Cannot read {path}: it is damaged or not an image ({error})."
        ) from error


def read_pixels(path: Path) -> np.ndarray:
    """One grey or RGB image, upright and without alpha, as ``(height, width, channels)``."""
    layer, *others = read_picture(path).layers
    if others or len(layer.groups) > 1 or layer.samples.ndim > 3:
        raise ImageFileError(
            f"{path} has several pages or channels; one grey or RGB image is needed here."
        )
    return layer.upright[..., layer.groups[0]]


def check_writable(picture: Picture, path: Path) -> None:
    """Refuse a format that would drop depth, pages or channels."""
    if lost := _format_of(path).obstacle(picture):
        raise ImageFileError(
            f"Cannot write {path}: that format cannot hold {lost}. Write a .tif instead."
        )


def write_picture(picture: Picture, path: Path) -> None:
    """Write a file whole or not at all."""
    check_writable(picture, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        _format_of(path).write(picture, temporary)
