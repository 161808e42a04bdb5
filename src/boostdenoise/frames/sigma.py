"""The forms of the `sigma` argument, and what each says of one part of an image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.channels import Part
from boostdenoise.arrays.sampling import roughness, sample_values
from boostdenoise.arrays.scale import Scale, extent
from boostdenoise.arrays.stack import Stack
from boostdenoise.errors import InputError, warn
from boostdenoise.noise.checking import check_units
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.model import NoiseModel
from boostdenoise.preprocessor import Sigma

NoiseArgument = Sigma | NoiseModel | Sequence[NoiseModel] | None
#: What the caller says of one frame's noise.
Given = float | NoiseModel | None
#: The same of one image: for all channels, for each of them, or a CHW map of deviations.
Stated = Given | tuple[Given, ...] | np.ndarray


def read_sigma(sigma: Any, noisy: Stack) -> Stack | np.ndarray:
    """A `Stated` for each position in `noisy`."""
    images, channels = math.prod(noisy.axes.stack_shape), noisy.axes.image_shape[0]
    shape = getattr(sigma, "shape", ())
    if len(shape) > 1 and math.prod(shape) not in (1, images, channels):
        return noisy.per_pixel(sigma, "sigma", "uif")
    values = _values(sigma)
    # A number for each image is the common case, and a model for each channel.
    is_per_channel = len(values) == channels > 1 and (
        channels != images or isinstance(values[0], NoiseModel)
    )
    if not is_per_channel and len(values) not in (1, images):
        raise InputError(
            f"Got {len(values)} values of sigma for {images} images of {channels} channels. Give "
            "one, one for each image, one for each channel, or an array with one for each pixel."
        )
    stated = np.empty(images, object)
    if is_per_channel:
        stated.fill(tuple(values))
    else:
        stated[:] = values
    return stated.reshape(noisy.axes.stack_shape)


def implies_rgb(stated: Stated) -> bool | None:
    """Whether three channels must go together or apart to be as stated; None if either will do."""
    if isinstance(stated, NoiseModel):
        return 3 in map(len, (stated.spectrum or (), stated.rows, stated.columns)) or None
    if isinstance(stated, tuple) and not _differ_only_in_strength(stated):
        return False
    return None


def _differ_only_in_strength(channels: Sequence[Given]) -> bool:
    models = [model for model in channels if isinstance(model, NoiseModel)]
    kinds = {replace(m, brightness=(0,), variance=((0,),), gain=0, clip=(0, 1)) for m in models}
    return len(kinds) < 2


def joined(channels: Sequence[Given], brightest: float) -> NoiseModel:
    """One model with each grey one's strength up to `brightest`, and the plainest one's kind."""
    models = [m if isinstance(m, NoiseModel) else NoiseModel.white(m or 0) for m in channels]
    knots = sorted({brightest, *(knot for model in models for knot in model.brightness)})
    values = torch.tensor([[knots]], dtype=torch.float64)
    variance = [tuple(replace(m, levels=None).variance_at(values)[0, 0].tolist()) for m in models]
    plainest = min(models, key=lambda model: (not model.is_white, model.has_patterns))
    gain = min(model.gain for model in models)
    return replace(plainest, brightness=tuple(knots), variance=tuple(variance), gain=gain)


def given_for(
    stated: Stated, channels: int, part: Part, pixels: np.ndarray, hidden: np.ndarray
) -> Given:
    """What is stated of `part` of an image of so many `channels`, in the image's units."""
    if isinstance(stated, np.ndarray):
        deviations = (part if len(stated) > 1 else part._replace(first=0)).of(stated)
        return _from_map(deviations, hidden)
    if isinstance(stated, tuple):
        own = stated[part.first : part.first + part.channels]
        return own[0] if len(set(own)) == 1 else joined(own, float(pixels.max()))
    if isinstance(stated, NoiseModel) and len(stated.variance) == channels > part.channels:
        return replace(stated, variance=(stated.variance[part.first],))
    return stated


def check_plausible(given: Given, images: Sequence[np.ndarray], scale: Scale) -> None:
    """Refuse noise that is plainly in other units than the CHW `images`, unless they are flat."""
    if not given:
        return
    level, subject = given, "sigma is"
    if isinstance(level, NoiseModel):
        level, subject = _checked_level(level, images, scale), "The noise model's level is"
    spanned = extent(images)
    # A handful of pixels can lie close together by chance.
    if 0 < spanned < level and (images[0].size >= 32 or scale.span < level):
        raise InputError(
            f"{subject} {level:.4g}, but the image's values span only {spanned:.4g}. sigma, noise "
            "models and refiners are in the image's own units: 25 for values up to 255 is 25 / 255 "
            "for floats in [0, 1]."
        )


def _checked_level(model: NoiseModel, images: Sequence[np.ndarray], scale: Scale) -> float:
    """A model's deviation on the images, unless theirs is so much greater as to refute it."""
    level = model.deviation(sample_values(images))
    # Photon noise grows as the root of the values, so a factor of 255 shows only as one of 16.
    factor = 10 if model.gain else 50
    # Stage two checks numbers against its estimate. For a model that is rarely worth the time.
    if 0 < factor * level < roughness(images):
        image = scale.to_unit(images[0])[0]
        estimate = estimate_model([image])
        check_units(level / scale.span, estimate, image)
        # Texture that fills a well-lit image can look the same, so this is no error.
        if model.gain and factor * level < estimate.deviation(image) * scale.span:
            warn(
                "The image seems over ten times as noisy as the noise model says. Check that the "
                "model or refiner is in the image's own units."
            )
    return level


def on_scale(given: Given, scale: Scale) -> Given:
    """`given` on the unit scale."""
    if isinstance(given, NoiseModel):
        return given.rescaled(1 / scale.span, -scale.low / scale.span)
    return None if given is None else given / scale.span


def _values(sigma: Any) -> list[Given]:
    values = np.ravel(np.array(sigma.tolist() if isinstance(sigma, Tensor) else sigma, object))
    if sigma is None or all(isinstance(value, NoiseModel) for value in values):
        return list(values)
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"sigma must be a number, a NoiseModel, a list of either, or an array, not {sigma!r}."
        ) from error
    if not all(0 <= number < math.inf for number in numbers):
        raise InputError(f"sigma must be finite and not negative, not {sigma}.")
    return list(numbers)


def _from_map(deviations: np.ndarray, hidden: np.ndarray) -> NoiseModel:
    """The model for a CHW map. Channels share its pattern, each at a strength of its own."""
    deviations = np.ma.filled(deviations.astype(np.float32), np.nan)
    if (gaps := hidden.any(0)).any():
        deviations[:, gaps] = 0 if gaps.all() else deviations[:, ~gaps].mean(1, keepdims=True)
    models = [NoiseModel.from_deviations(plane) for plane in deviations]
    if len(models) == 1:
        return models[0]
    shared = NoiseModel.from_deviations(np.hypot.reduce(deviations))
    return replace(shared, variance=tuple(model.variance[0] for model in models))
