"""What the tests of files share."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import boostdenoise as bd
from boostdenoise.files.io import open_picture, write_picture
from boostdenoise.files.picture import Layer, Picture

RGB = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)


def random(shape, dtype="u1", top=250):
    return np.random.default_rng(0).integers(1, top, shape).astype(dtype)


def samples_of(layer):
    return np.reshape([layer.plane(index) for index in layer.indices()], layer.samples.shape)


def layers_of(path):
    """A file's layers, in memory."""
    with open_picture(Path(path)) as picture:
        return [replace(layer, samples=samples_of(layer)) for layer in picture.layers]


def save(pixels, path, **metadata):
    return write_picture(Picture([Layer.plain(pixels)], **metadata), Path(path))


def copy(source, target, change=lambda samples: samples):
    """Write a file again with changed samples, and return the names of what was left out."""
    with open_picture(Path(source)) as picture:
        layers = [replace(layer, samples=change(samples_of(layer))) for layer in picture.layers]
        return write_picture(replace(picture, layers=layers), Path(target))


def mirrored(samples):
    return samples[..., ::-1, :]


def denoise(source, target, **options):
    """The notes on a file that must succeed."""
    [result] = bd.denoise_files(source, target, effort="fast", **options)
    assert result.status == "written", result.message
    return " ".join(result.notes)
