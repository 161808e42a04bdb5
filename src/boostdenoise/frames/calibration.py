"""The sample of an instrument's images from which `estimate_noise` and `fit` learn."""

from math import prod

import numpy as np

from boostdenoise.errors import InputError
from boostdenoise.frames.frame import Frame, Frames, frames_by_part, without_copies
from boostdenoise.frames.inputs import Inputs, Shot
from boostdenoise.frames.sigma import joined
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.model import NoiseModel

_MOST_PIXELS = 4_000_000  # More would not improve what is learnt.


def sample(inputs: Inputs) -> list[Shot]:
    """Images spread evenly through the stack."""
    axes = inputs.noisy.axes
    positions = list(np.ndindex(axes.stack_shape))
    step = len(positions) * prod(axes.image_shape[1:]) // _MOST_PIXELS + 1
    shots = [inputs.shot(position) for position in positions[::step]]
    if all(shot.missing().all() for shot in shots):
        raise InputError("Every pixel is masked or NaN, so there is no noise to learn from.")
    return shots


def shared_noise(shots: list[Shot]) -> NoiseModel:
    """One model for all the images, in their own units."""
    channels = _by_channel(shots)
    if len(channels) == 3:
        brightest = max(float(frame.noisy.max()) for frames in channels for frame in frames)
        return joined(list(map(_estimate, channels)), brightest)
    return _estimate(channels[0] if len(channels) == 1 else frames_of_one_kind(shots))


def frames_of_one_kind(shots: list[Shot]) -> list[Frame]:
    """Frames, all grey or all RGB, that one noise model can describe."""
    channels = _by_channel(shots)
    frames, *others = channels if len(channels) == 1 else _by_channel(shots, rgb=True)
    if others:
        raise InputError(
            f"The image's {len(others) + 1} channels are not RGB, so each has its own noise. "
            "Pass one channel at a time, or channel_axis=None if they are planes of one stack."
        )
    return frames


def _by_channel(shots: list[Shot], rgb: bool | None = None) -> list[list[Frame]]:
    """The frames of each channel that has noise of its own. A mosaic's sites share one sensor."""
    channels: dict[int, list[Frame]] = {}
    for part, frames in without_copies(frames_by_part(shots, rgb)).items():
        channels.setdefault(part.first, []).extend(frames)
    return list(channels.values())


def _estimate(frames: list[Frame]) -> NoiseModel:
    scale = Frames(frames).scale
    images = [scale.to_unit(frame.noisy)[0] for frame in frames]
    return estimate_model(images).rescaled(scale.span, scale.low)
