"""Every image in an OME-Zarr folder, at its full resolution."""

from collections.abc import Iterator
from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from ome_types.model import UnitsLength, UnitsTime

from boostdenoise.errors import ImageFileError
from boostdenoise.files.picture import Layer, LazyPlanes, Picture, check_size

#: What OME-XML calls the step along each axis.
STEP_KEYS = {"T": "TimeIncrement", **{axis: f"PhysicalSize{axis}" for axis in "ZYX"}}
#: OME-Zarr spells a unit out, where OME-XML has its symbol.
UNIT_NAMES = {unit.value: unit.name.lower() for unit in [*UnitsLength, *UnitsTime]}

_UNIT_SYMBOLS = {name: symbol for symbol, name in UNIT_NAMES.items()}
_LETTERS = {"time": "T", "channel": "C", "space": "Z"}


class Store(NamedTuple):
    """A folder, and for each of its images the arrays of a pyramid, finest first."""

    path: Path
    pyramids: list[list[zarr.Array]]


def read(path: Path, resources: ExitStack) -> Picture:
    layers: dict[str, Layer] = {}
    pyramids = []
    for group, image, channels in _images(zarr.open_group(path, mode="r"), path):
        pyramid: list[Any] = [group[level["path"]] for level in image["datasets"]]
        if pyramid[0].path not in layers:  # A root may list its scenes' images again.
            layers[pyramid[0].path] = _layer(pyramid[0], image, channels)
            pyramids.append(pyramid)
    if not layers:
        raise ImageFileError("it holds no OME-Zarr image")
    private = ("any display settings, positions, labels and tables",)
    return Picture(list(layers.values()), original=Store(path, pyramids), private=private)


def _images(group: zarr.Group, folder: Path) -> Iterator[tuple[zarr.Group, Any, list[str | None]]]:
    """The scenes of a collection, the fields of a plate, and the group's own images."""
    # `group.groups()` would warn of every plain file, such as a collection's OME-XML.
    names = [entry.name for entry in folder.iterdir() if entry.is_dir() and entry.name != "labels"]
    for name in sorted(names, key=lambda name: (len(name), name)):
        if isinstance(child := group.get(name), zarr.Group):
            yield from _images(child, folder / name)
    metadata: Any = group.attrs.get("ome", group.attrs)
    channels = [channel.get("label") for channel in metadata.get("omero", {}).get("channels", [])]
    for image in metadata.get("multiscales", []):
        yield group, image, channels


def _layer(array: zarr.Array, image: Any, channels: list[str | None]) -> Layer:
    axes = image.get("axes")
    if not axes or not isinstance(axes[0], dict):
        raise ImageFileError("it is an OME-Zarr of another version than 0.4 or 0.5")
    check_size(prod(array.shape[-2:]), array.shape)
    letters = "".join(_LETTERS.get(axis.get("type"), "Q") for axis in axes[:-2])
    transforms = image["datasets"][0]["coordinateTransformations"]
    transforms = [*transforms, *image.get("coordinateTransformations", [])]
    steps = np.prod([each["scale"] for each in transforms if each["type"] == "scale"], axis=0)
    ome: dict[str, Any] = {"Name": image.get("name") or array.path}
    for letter, axis, step in zip(f"{letters}YX", axes, steps, strict=True):
        if (key := STEP_KEYS.get(letter)) and (unit := _UNIT_SYMBOLS.get(axis.get("unit"))):
            ome |= {key: float(step), f"{key}Unit": unit}
    if all(channels) and len(channels) == dict(zip(letters, array.shape, strict=False)).get("C", 1):
        ome["Channel"] = {"Name": channels}
    planes = LazyPlanes((*array.shape, 1), array.dtype, lambda index: np.atleast_3d(array[index]))
    return Layer(planes, axes=letters, ome=ome)
