"""From a call's images to frames, the grey or RGB planes that stage two takes, and back."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.channels import Part, divide
from boostdenoise.arrays.masks import Cover, constant_fill, extremes, invalid
from boostdenoise.arrays.pairing import check_same_picture, preprocessed_units
from boostdenoise.arrays.rounding import to_dtype
from boostdenoise.arrays.scale import Scale
from boostdenoise.errors import InputError
from boostdenoise.frames.inputs import Shot
from boostdenoise.frames.sigma import check_plausible, given_for, implies_rgb, on_scale
from boostdenoise.report import FrameReport
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.planes import Plane

_WithNoise = TypeVar("_WithNoise", FrameReport, FittedRefiner)


class Frame:
    """One part of one image, as CHW arrays in the caller's units.

    Attributes
    ----------
    noisy, first
        The image and the first stage's result, with stand-ins for the pixels that are left out:
        those that the caller masked, extreme values and constant fills.
    """

    def __init__(self, shot: Shot, part: Part, missing: np.ndarray, extreme: np.ndarray) -> None:
        self.noisy = self._noisy = part.of(np.ma.getdata(shot.noisy))
        self.first = self._first = None
        missing, extreme = part.of(missing), part.of(extreme)
        hidden = missing | extreme
        hidden |= constant_fill(self.noisy, hidden)
        if shot.preprocessed is not None:
            self.first = self._first = part.of(np.ma.getdata(shot.preprocessed))
            if (invalid(part.of(shot.preprocessed)) & ~hidden).any():
                raise InputError(
                    "preprocessed holds NaN or infinity, or is masked, where noisy has values. "
                    "Add those pixels to mask, or let boost run the first stage."
                )
        self._cover = Cover(hidden) if hidden.any() else None
        self._missing = missing if self._cover else np.False_  # A blank mask still takes memory.
        if self._cover:
            self.noisy = self._cover.over(self.noisy)
            self.first = None if self.first is None else self._cover.over(self.first)
        self.given = given_for(shot.sigma, len(shot.noisy), part, self.noisy, hidden)

    def equals(self, other: "Frame") -> bool:
        """Whether the caller gave the very same for both."""
        return (
            self.given == other.given
            and np.array_equal(self._noisy, other._noisy)
            and np.array_equal(self._missing, other._missing)
            and np.array_equal(self._first, other._first)  # type: ignore[arg-type]
        )

    def plane(self, scale: Scale, units: Scale, device: torch.device, is_wanted: bool) -> Plane:
        """The frame on the unit scale. `units` are those of the first stage's result."""
        noisy, first = scale.to_unit(self.noisy), None
        if self.first is not None:
            first = scale.within(units).to_unit(self.first)
            if self._cover:
                np.copyto(first[0].numpy(), noisy[0].numpy(), where=self._cover.constant())
            first = first.to(device)
        return Plane(noisy.to(device), first, on_scale(self.given, scale), is_wanted)

    def write(self, target: np.ndarray, image: Tensor, noisy: Tensor, scale: Scale) -> None:
        """Store the change from `noisy` to `image` in `target`, which holds the noisy values.

        Adding the change, rather than converting the result, keeps untouched pixels exact.
        """
        for channel, pixels in enumerate(self.noisy):
            change = (image[0, channel] - noisy[0, channel]).cpu().numpy()
            if self._cover:
                change[self._cover.hidden[channel]] = 0
            is_changed = change != 0
            np.copyto(
                target[channel], scale.changed(pixels, change, target.dtype), where=is_changed
            )

    def repaint(self, target: np.ndarray, scale: Scale, units: Scale) -> None:
        """Keep what the first stage painted over a fill or extreme values, as faults."""
        if self._cover is None or self._first is None:
            return
        where = self._cover.hidden & ~self._missing & np.isfinite(self._first)
        painted = self._first[where].astype(float) * units.span + units.low
        if where.any() and np.median(np.abs(painted - self._noisy[where])) > 0.1 * scale.span:
            target[where] = to_dtype(painted[None], target.dtype)[0]


class Frames:
    """Frames that go through stage two together, and so share one scale."""

    def __init__(self, frames: Sequence[Frame], data_range: Scale | None = None) -> None:
        noisy = [frame.noisy for frame in frames]
        self._frames, self.scale, self._units = frames, data_range or Scale.of(noisy), Scale(0, 1)
        for given in {frame.given for frame in frames}:
            check_plausible(given, [f.noisy for f in frames if f.given == given], self.scale)
        if firsts := [frame.first for frame in frames if frame.first is not None]:
            self._units = preprocessed_units(noisy, firsts, data_range)
            check_same_picture(noisy, firsts, self._units)

    def planes(self, device: torch.device, wanted: Container[int] | None = None) -> list[Plane]:
        """What stage two takes. By default it is asked for every frame's result."""
        return [
            frame.plane(self.scale, self._units, device, wanted is None or index in wanted)
            for index, frame in enumerate(self._frames)
        ]

    def write(self, index: int, target: np.ndarray, image: Tensor, noisy: Tensor) -> None:
        """Store the result for one plane in `target`, which holds its noisy values."""
        self._frames[index].write(target, image, noisy, self.scale)
        self._frames[index].repaint(target, self.scale, self._units)

    def in_own_units(self, learnt: _WithNoise) -> _WithNoise:
        """A report or a refiner from stage two, with its noise model in the caller's units."""
        return replace(learnt, noise=learnt.noise.rescaled(self.scale.span, self.scale.low))


def frames_by_part(shots: Sequence[Shot], rgb: bool | None = None) -> dict[Part, list[Frame]]:
    """Each part's frames. `rgb` says whether three channels are colours, if that is known."""
    images = [np.ma.getdata(shot.noisy) for shot in shots]
    missing = [shot.missing() for shot in shots]
    extreme = [np.array(list(map(extremes, *pair))) for pair in zip(images, missing, strict=True)]
    hidden = list(map(np.logical_or, missing, extreme))
    parts = divide(images, hidden, shots[0].alpha, rgb or implies_rgb(shots[0].sigma))
    return {
        part: [
            Frame(shot, part, *gaps) for shot, *gaps in zip(shots, missing, extreme, strict=True)
        ]
        for part in parts
    }


def without_copies(parts: dict[Part, list[Frame]]) -> dict[Part, list[Frame]]:
    """Less the channels that only repeat the first, as in a grey image that is stored as RGB."""
    first = parts.get(Part(0))
    return {
        part: frames
        for part, frames in parts.items()
        if not (first and part.first > 0 and all(map(Frame.equals, first, frames)))
    }
