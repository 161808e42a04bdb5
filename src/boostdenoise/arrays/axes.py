"""Which axes of a user's array are rows, columns, channels and neighbouring planes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Literal

from boostdenoise.errors import InputError

#: An axis by number or by an xarray's name for it, None for no such axis, or "auto".
Axis = int | str | None
#: One image of a stack: an index on each axis that is not rows, columns or channels.
Position = tuple[int, ...]

_MOST_COLOUR_CHANNELS = 4
_Role = Literal["plane", "samples", "channel", "sequence"]
_NAMES: dict[_Role, str] = {
    "plane": "y x row rows col cols column columns height width lat lon latitude longitude",
    "samples": "s samples rgb rgba color colour",
    "channel": "c ch channel channels band bands wavelength",
    "sequence": "t time frame frames z depth plane planes slice slices",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}


@dataclass(frozen=True)
class Axes:
    """The meaning of each axis of an array of `shape`. Axes are counted from 0."""

    shape: tuple[int, ...]
    plane: tuple[int, int]
    channel: int | None
    sequence: int | None

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        channel_axis: Axis = "auto",
        sequence_axis: Axis = "auto",
        names: Sequence[Hashable] = (),
        is_tensor: bool = False,
    ) -> Axes:
        """Follow the caller's choice, or else the axes' names, or else the shape."""
        roles = [_ROLES.get(str(name).lower()) for name in names] or [None] * len(shape)
        if _is_auto(channel_axis):
            channel = _default_channel(shape, roles, is_tensor)
        else:
            channel = _chosen("channel_axis", channel_axis, shape, names)
        others = [axis for axis in range(len(shape)) if axis != channel]
        ranked = sorted(others, key=lambda axis: (roles[axis] == "plane", roles[axis] is None))
        stacked, (rows, columns) = ranked[:-2], sorted(ranked[-2:])
        if _is_auto(sequence_axis):
            sequence = None if is_tensor else _default_sequence(shape, roles, stacked)
        else:
            sequence = _chosen("sequence_axis", sequence_axis, shape, names)
            if sequence is not None and sequence not in stacked:
                kind = "the channel axis" if sequence == channel else "an image axis"
                raise InputError(
                    f"sequence_axis={sequence_axis!r} is {kind} of shape {shape}. Move the axis "
                    "of planes to the front, or say which axis holds channels with channel_axis."
                )
        return cls(shape, (rows, columns), channel, sequence)

    @property
    def image(self) -> tuple[int, ...]:
        """The axes of one image, channels first."""
        return self.plane if self.channel is None else (self.channel, *self.plane)

    @property
    def stacked(self) -> tuple[int, ...]:
        """The axes that a `Position` indexes."""
        return tuple(axis for axis in range(len(self.shape)) if axis not in self.image)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """How many images lie along each stacked axis."""
        return tuple(self.shape[axis] for axis in self.stacked)

    @property
    def image_shape(self) -> tuple[int, int, int]:
        """Channels, height and width."""
        height, width = (self.shape[axis] for axis in self.plane)
        return 1 if self.channel is None else self.shape[self.channel], height, width

    def series(self) -> Iterator[list[Position]]:
        """The runs of neighbouring images. Without a sequence axis each has one image."""
        ranges = {axis: range(self.shape[axis]) for axis in self.stacked}
        starts = product(*([0] if axis == self.sequence else r for axis, r in ranges.items()))
        for start in starts:
            runs = zip(ranges.items(), start, strict=True)
            yield list(product(*(r if axis == self.sequence else [i] for (axis, r), i in runs)))


def guess_channel_axis(shape: tuple[int, ...]) -> int | None:
    """The last axis of a NumPy array if it is too short to be a width, or else None for a stack."""
    is_short = len(shape) > 2 and (
        shape[-1] <= _MOST_COLOUR_CHANNELS or 2 * shape[-1] < min(shape[-3:-1])
    )
    return -1 if is_short else None


def _is_auto(axis: Axis) -> bool:
    return isinstance(axis, str) and axis == "auto"


def _chosen(
    option: str, axis: Axis, shape: tuple[int, ...], names: Sequence[Hashable]
) -> int | None:
    if axis is None:
        return None
    number = names.index(axis) if isinstance(axis, str) and axis in names else axis
    is_number = isinstance(number, Integral) and not isinstance(number, bool)
    if not is_number or number not in range(-len(shape), len(shape)):
        raise InputError(f"{option}={axis!r} is no axis of {tuple(names) or shape}.")
    if len(shape) == 2:
        raise InputError(f"{option}={axis!r} is an image axis of shape {shape}. Pass None.")
    return int(number) % len(shape)


def _default_channel(
    shape: tuple[int, ...], roles: Sequence[_Role | None], is_tensor: bool
) -> int | None:
    if len(shape) == 2:
        return None
    if is_tensor:
        if shape[-1] <= _MOST_COLOUR_CHANNELS < shape[-3]:
            raise InputError(
                f"Tensors are read as CHW, but {shape} looks like HWC. Pass channel_axis."
            )
        return len(shape) - 3
    for role in ("samples", "channel"):
        if role in roles:
            return roles.index(role)
    return len(shape) - 1 if roles[-1] is None and guess_channel_axis(shape) else None


def _default_sequence(
    shape: tuple[int, ...], roles: Sequence[_Role | None], stacked: Sequence[int]
) -> int | None:
    long = [axis for axis in stacked if shape[axis] > 1]
    if not any(roles):
        return max(long, default=None)
    named = [axis for axis in long if roles[axis] == "sequence"]
    return max(named, key=shape.__getitem__, default=None)
