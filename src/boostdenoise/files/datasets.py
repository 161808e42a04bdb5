"""Folders of clean images, or of noisy and clean pairs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boostdenoise.errors import ImageFileError, InputError
from boostdenoise.files.io import is_image_name, open_picture
from boostdenoise.files.paths import visible_entries


@dataclass(frozen=True)
class Sample:
    """HWC images, or stacks of them, in [0, 1]. `levels` is white in an integer file."""

    name: str
    clean: np.ndarray
    noisy: np.ndarray | None
    levels: int | None

    def with_white_noise(self, sigma: float) -> np.ndarray:
        """The published tables' noisy image: seed 0 for each image, and no clipping."""
        noise = np.random.RandomState(0).normal(0, sigma, self.clean.shape)
        return self.clean + noise.astype(np.float32)


def has_pairs(folder: Path) -> bool:
    """Whether `folder` holds ``noisy`` and ``clean`` subfolders, rather than clean images."""
    return (folder / "noisy").is_dir() and (folder / "clean").is_dir()


def image_paths(folder: Path) -> list[Path]:
    """The folder's clean images, in order of name."""
    entries = visible_entries(folder / "clean" if has_pairs(folder) else folder)
    paths = [path for path in entries if is_image_name(path)]
    if not paths:
        raise InputError(f"{folder} holds neither images nor noisy/ and clean/ folders of them.")
    return paths


def read_sample(path: Path, paired: bool, crop: int | None = None, stacks: bool = False) -> Sample:
    """A clean image, with its noisy twin if `paired`, cut to the central `crop` pixels if given.

    A file of several planes is an error, unless `stacks` allows it.
    """
    paths = [path, path.parents[1] / "noisy" / path.name] if paired else [path]
    images = list(map(_read_stack if stacks else _read_pixels, paths))
    if images[0].shape != images[-1].shape:
        raise InputError(f"The noisy and the clean {path.name} differ in size or channels.")
    if crop:
        top, left = (max(side - crop, 0) // 2 for side in images[0].shape[-3:-1])
        images = [image[..., top : top + crop, left : left + crop, :] for image in images]
    if images[0].dtype != images[-1].dtype:
        raise InputError(f"The noisy and the clean {path.name} differ in depth: save them alike.")
    # Cameras fill 10, 12 or 14 bits of a 16-bit file, and floats come on any scale.
    peak, is_float = float(images[0].max()), images[0].dtype.kind == "f"
    white = (
        max(peak, 1)
        if is_float
        else next((2**n - 1 for n in (8, 10, 12, 14, 16) if peak < 2**n), peak)
    )
    clean, *noisy = (image.astype(np.float32) / np.float32(white) for image in images)
    return Sample(path.name, clean, noisy[0] if noisy else None, None if is_float else int(white))


def _read_stack(path: Path) -> np.ndarray:
    """Grey or RGB planes, upright and without alpha: ``(..., height, width, channels)``."""
    with open_picture(path) as picture:
        layer, *others = picture.layers
        if others or len(layer.groups) > 1:
            raise ImageFileError(f"{path} has pages or channels of several kinds; one is needed.")
        planes = [layer.upright(index)[..., layer.groups[0]] for index in layer.indices()]
    return np.reshape(planes, (*layer.samples.shape[:-3], *planes[0].shape))


def _read_pixels(path: Path) -> np.ndarray:
    """One grey or RGB image, upright and without alpha, as ``(height, width, channels)``."""
    if (pixels := _read_stack(path)).ndim > 3:
        raise ImageFileError(f"{path} has several pages; one grey or RGB image is needed here.")
    return pixels
