"""From a call's images to frames, the grey or RGB planes that stage two takes, and back."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.channels import Part, divide
from boostdenoise.arrays.masks import Cover, constant_fill, extremes, invalid
from boostdenoise.arrays.pairing import check_same_picture, preprocessed_units
from boostdenoise.arrays.rounding import to_dtype
from boostdenoise.arrays.scale import Scale
from boostdenoise.errors import InputError
from boostdenoise.inputs import Shot
from boostdenoise.sigma import given_for, implies_rgb, on_scale
from boostdenoise.stage_two.planes import Plane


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
        self.cover = Cover(hidden) if hidden.any() else None
        if self.cover:
            self._undeclared = hidden & ~missing
            self.noisy = self.cover.over(self.noisy)
            self.first = None if self.first is None else self.cover.over(self.first)
        self.given = given_for(shot.sigma, part, self.noisy, hidden)

    def plane(self, scale: Scale, units: Scale, device: torch.device) -> Plane:
        """The frame on the unit scale. `units` are those of the first stage's result."""
        noisy, first = scale.to_unit(self.noisy), None
        if self.first is not None:
            first = scale.within(units).to_unit(self.first)
            if self.cover:
                np.copyto(first[0].numpy(), noisy[0].numpy(), where=self.cover.constant())
            first = first.to(device)
        return Plane(noisy.to(device), first, on_scale(self.given, self.noisy, scale))

    def write(self, target: np.ndarray, image: Tensor, plane: Plane, scale: Scale) -> None:
        """Store a result for `plane` in `target`, which holds the noisy values so far.

        Adding the change, rather than converting the result, keeps untouched pixels exact.
        """
        for channel, pixels in enumerate(self.noisy):
            change = (image[0, channel] - plane.noisy[0, channel]).cpu().numpy()
            if self.cover:
                change[self.cover.hidden[channel]] = 0
            values = scale.changed(pixels, change, target.dtype)
            np.copyto(target[channel], values, where=change != 0)

    def repaint(self, target: np.ndarray, scale: Scale, units: Scale) -> None:
        """Keep what the first stage painted over a fill or extreme values, as faults."""
        if self.cover is None or self._first is None:
            return
        where = self._undeclared & np.isfinite(self._first)
        painted = self._first[where].astype(float) * units.span + units.low
        if where.any() and np.median(np.abs(painted - self._noisy[where])) > 0.1 * scale.span:
            target[where] = to_dtype(painted[None], target.dtype)[0]


class Frames:
    """Frames that go through stage two together, and so share one scale."""

    def __init__(self, frames: Sequence[Frame], data_range: Scale | None = None) -> None:
        noisy = [frame.noisy for frame in frames]
        self.frames, self.scale, self._units = frames, data_range or Scale.of(noisy), Scale(0, 1)
        if firsts := [frame.first for frame in frames if frame.first is not None]:
            self._units = preprocessed_units(noisy, firsts, data_range)
            check_same_picture(noisy, firsts, self._units)

    def planes(self, device: torch.device) -> list[Plane]:
        """What stage two takes."""
        return [frame.plane(self.scale, self._units, device) for frame in self.frames]

    def write(self, index: int, target: np.ndarray, image: Tensor, plane: Plane) -> None:
        """Store a result for one of `planes` in `target`, which holds the noisy values so far."""
        self.frames[index].write(target, image, plane, self.scale)
        self.frames[index].repaint(target, self.scale, self._units)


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
