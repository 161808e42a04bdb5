"""A folder as a source of training examples, with some images held out for validation."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.colour import luminance
from boostdenoise.files.datasets import has_pairs, image_paths, read_sample
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.training.samples import DrawExamples, Example, PairedExamples, SyntheticExamples

_HOLD_OUT_EVERY = 25
_VALIDATION_SIDE = 192
_VALIDATION_NOISE = NoiseModel.white(25 / 255)


class Data(NamedTuple):
    """The source of training examples, and those for validation: none for a small folder."""

    draw: DrawExamples
    validation: list[Example]


def _tensor(image: np.ndarray) -> Tensor:
    return torch.from_numpy(image).permute(2, 0, 1)


def read_photographs(paths: Sequence[Path]) -> list[Tensor]:
    """Clean CHW images, in half precision so that many fit into memory."""
    return [_tensor(read_sample(path, paired=False).clean).half() for path in paths]


def load_data(folder: Path) -> Data:
    """Read a folder of clean images, or of ``noisy`` and ``clean`` pairs, into memory."""
    paths, paired = image_paths(folder), has_pairs(folder)
    held_out = paths[::_HOLD_OUT_EVERY] if len(paths) >= _HOLD_OUT_EVERY else []
    generator = torch.Generator().manual_seed(0)

    def pair(path: Path, crop: int | None = None) -> Example:
        sample = read_sample(path, paired, crop)
        clean = _tensor(sample.clean)
        if sample.noisy is None:
            clean = luminance(clean) if len(clean) == 3 else clean
            return Example(clean, add_noise(clean, _VALIDATION_NOISE, generator), _VALIDATION_NOISE)
        # The network learns with the estimate that it will be given in use.
        return Example(clean, _tensor(sample.noisy), estimate_model([_tensor(sample.noisy)]))

    validation = [pair(path, _VALIDATION_SIDE) for path in held_out]
    training = [path for path in paths if path not in held_out]
    if paired:
        return Data(PairedExamples([pair(path) for path in training]), validation)
    return Data(SyntheticExamples(read_photographs(training)), validation)
