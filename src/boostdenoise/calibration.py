"""`estimate_noise` and `fit`: what can be learnt once and shared by a series of images."""

from dataclasses import replace
from typing import Any

import torch

from boostdenoise.arrays.batch import Batch, ChannelAxis, FrameIndex
from boostdenoise.arrays.scale import Scale
from boostdenoise.devices import choose_device, isolated
from boostdenoise.errors import InputError
from boostdenoise.frames import Frames
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.model import NoiseModel
from boostdenoise.progress import progress_bar
from boostdenoise.stage_two.effort import EffortName, effort_named
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.method import Settings, improve

_MOST_PIXELS = 4_000_000


def _sample_frames(batch: Batch) -> list[FrameIndex]:
    """Frames spread evenly through the batch, as many as more would not improve on."""
    if len(batch.channel_groups) > 1:
        raise InputError(
            f"The image's {batch.planes.shape[1]} channels are not RGB, so each has its own noise. "
            "Pass one channel at a time, or channel_axis=None if they are planes of one stack."
        )
    frames = list(batch.frames())
    return frames[:: batch.planes[:, 0].size // _MOST_PIXELS + 1]


def estimate_noise(noisy: Any, *, channel_axis: ChannelAxis = "auto") -> NoiseModel:
    """Estimate the noise of an image, or the one model that a batch or stack shares.

    Parameters
    ----------
    noisy, channel_axis
        As for `refine`, but grey or RGB only.

    Returns
    -------
    NoiseModel
        In the image's own units. It can be printed, saved, and passed as `sigma`.

    Examples
    --------
    >>> import numpy as np, boostdenoise as bd
    >>> from skimage import data
    >>> noisy = data.camera() + np.random.default_rng(0).normal(0, 20, (512, 512))
    >>> round(bd.estimate_noise(noisy).effective_sigma())
    20
    """
    with isolated():
        batch = Batch.of(noisy, channel_axis)
        scale = Scale.of(batch.planes)
        images = [scale.to_unit(batch.planes[index])[0] for index in _sample_frames(batch)]
        return estimate_model(images).rescaled(scale.span, scale.low)


def fit(
    noisy: Any,
    preprocessed: Any = None,
    sigma: float | NoiseModel | None = None,
    *,
    effort: EffortName = "balanced",
    channel_axis: ChannelAxis = "auto",
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: bool | None = None,
) -> FittedRefiner:
    """Estimate the noise and fine-tune once, for a stack or later images of one instrument.

    The guard still weighs the fine-tuning anew on each image that it is applied to.

    Parameters
    ----------
    noisy, preprocessed, sigma, effort, channel_axis, seed, device, progress
        As for `refine`, but grey or RGB only. Without `preprocessed` the bundled network is used.

    Examples
    --------
    >>> import numpy as np, boostdenoise as bd
    >>> from skimage import data
    >>> stack = np.random.default_rng(0).poisson(data.brick()[:64, :96] / 4, (3, 64, 96))
    >>> bd.boost(stack, refiner=bd.fit(stack), dtype="float32").shape
    (3, 64, 96)
    """
    settings = Settings(effort_named(effort), seed, is_series=False)
    with isolated(), progress_bar(progress, "fitting") as advance:
        where, batch = choose_device(device), Batch.of(noisy, channel_axis)
        indices = _sample_frames(batch)
        shared = estimate_noise(noisy, channel_axis=channel_axis) if sigma is None else sigma
        frames = Frames(batch, preprocessed, shared, None, where)
        planes, (scale, *_) = zip(*map(frames.plane, indices), strict=True)
        fitted = improve(planes, settings, advance).fitted
        return replace(fitted, noise=fitted.noise.rescaled(scale.span, scale.low))
