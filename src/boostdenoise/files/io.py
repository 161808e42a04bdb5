"""Reading and writing image files without loss.

A format is a module of `formats` with ``read(path, resources) -> Picture``. One that can be written
also has ``obstacle(picture)``, which names what of the pixels it cannot hold, and
``write(picture, path)``, which returns the names of the metadata that it left out.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from PIL.Image import DecompressionBombError

from boostdenoise.atomic import replacing
from boostdenoise.errors import BoostDenoiseError, ImageFileError
from boostdenoise.files.picture import Layer, LazyPlanes, Picture


class _Format(NamedTuple):
    module: str
    writes: tuple[str, ...]
    only_reads: tuple[str, ...] = ()
    signature: bytes | None = None
    extra: str | None = None


_FORMATS = (
    _Format("tiff", (".tif", ".tiff"), signature=rb"II[*+]\0|MM\0[*+]"),
    _Format("png", (".png",), signature=rb"\x89PNG"),
    _Format("jpeg", (".jpg", ".jpeg", ".jfif"), signature=rb"\xff\xd8\xff"),
    _Format("webp", (".webp",), signature=rb"RIFF....WEBP"),
    _Format("avif", (".avif",), signature=rb"....ftypavi[fs]"),
    _Format("heic", (".heic", ".heif", ".hif"), signature=rb"....ftyphei[cx]", extra="photo"),
    _Format("bmp", (".bmp",)),
    _Format("pnm", (".pgm", ".ppm", ".pnm"), only_reads=(".pbm",)),
    _Format("npy", (".npy",)),
    _Format("microscope", (), only_reads=(".czi", ".nd2", ".lif"), extra="microscopy"),
    _Format("microscope_zarr", (".zarr",), extra="microscopy"),
)
_BY_SUFFIX = {suffix: kind for kind in _FORMATS for suffix in kind.writes + kind.only_reads}


def is_image_name(path: Path) -> bool:
    """Whether the extension, in either case, is of a supported format."""
    return path.suffix.lower() in _BY_SUFFIX


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in whatever a decoder raises."""
    try:
        yield
    except MemoryError:
        raise
    except DecompressionBombError as error:
        raise ImageFileError(
            f"Cannot read {path}: it is past Pillow's limit. Raise PIL.Image.MAX_IMAGE_PIXELS."
        ) from error
    except Exception as error:  # Each decoder has errors of its own.
        reason = f"it is damaged or not an image ({error})"
        if isinstance(error, BoostDenoiseError) or getattr(error, "filename", None):
            reason = getattr(error, "strerror", None) or str(error)
        raise ImageFileError(f"Cannot read {path}: {reason}.") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder for `path`, and name that file in whatever the system raises."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise ImageFileError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def open_picture(path: Path) -> Iterator[Picture]:
    """Everything in an image file, at its full depth. Planes can be read while it is open."""
    with _reading(path):
        head = _first_bytes(path)
    # Downloads and exports often bear another format's extension.
    known = (k for k in _FORMATS if k.signature and re.match(k.signature, head, re.DOTALL))
    module = _module(next(known, _format_of(path)), path)
    with ExitStack() as resources:
        with _reading(path):
            picture = module.read(path, resources)
        yield replace(picture, layers=[_naming_errors(layer, path) for layer in picture.layers])


def obstacle(picture: Picture, path: Path) -> str | None:
    """The depth, pages or channels of `picture` that the format of `path` cannot hold, if any."""
    kind = _format_of(path)
    if path.suffix.lower() not in kind.writes:
        raise ImageFileError(
            f"Cannot write {path}: {path.suffix} files can only be read. Choose an output format, "
            f"such as --format {'ome.tif' if kind.extra else 'png'}."
        )
    return _module(kind, path).obstacle(picture)


def check_writable(picture: Picture, path: Path) -> None:
    """Refuse a format that would drop depth, pages or channels."""
    if lost := obstacle(picture, path):
        raise ImageFileError(
            f"Cannot write {path}: that format cannot hold {lost}. Write a .tif instead."
        )


def write_picture(picture: Picture, path: Path) -> list[str]:
    """Write a file whole or not at all. Returns the names of the metadata that it cannot hold."""
    check_writable(picture, path)
    with writing(path), replacing(path) as temporary:
        return _module(_format_of(path), path).write(picture, temporary)


def _first_bytes(path: Path) -> bytes:
    if path.is_dir():
        return b""
    if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
        raise ImageFileError("it is not a regular file")
    with path.open("rb") as file:
        return file.read(12)


def _naming_errors(layer: Layer, path: Path) -> Layer:
    """A layer whose planes, which may be decoded long after the file is opened, name it."""
    read = _reading(path)(layer.plane)
    return replace(layer, samples=LazyPlanes(tuple(layer.samples.shape), layer.dtype, read))


def _format_of(path: Path) -> _Format:
    if not is_image_name(path):
        raise ImageFileError(f"{path} is not of a supported type: {', '.join(sorted(_BY_SUFFIX))}.")
    return _BY_SUFFIX[path.suffix.lower()]


def _module(kind: _Format, path: Path) -> ModuleType:
    try:
        return import_module(f"boostdenoise.files.formats.{kind.module}")
    except ImportError as error:
        if not kind.extra:
            raise
        raise ImageFileError(
            f"{path} needs {error.name}. In your clone of boostdenoise, run: "
            f'pip install ".[{kind.extra}]"'
        ) from error
