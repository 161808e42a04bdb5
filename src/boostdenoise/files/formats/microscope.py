"""Zeiss CZI, Nikon ND2 and Leica LIF files, which are only read."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bioio_czi
import bioio_nd2
import numpy as np
from liffile import LifFile, LifImageABC
from xarray import DataArray

from boostdenoise.files.picture import Layer, Picture, check_size

_AXES = tuple("TCZYXS")


def read(path: Path, resources: ExitStack) -> Picture:
    private = ["the maker's acquisition settings"]
    match path.suffix.lower():
        case ".czi":
            layers = _from_bioio(bioio_czi.Reader(path, chunk_dims=list("YXS")), is_bgr=True)
        case ".nd2":
            layers = _from_bioio(bioio_nd2.Reader(path), is_bgr=False)
        case _:
            # bioio's plugin wraps this library, but fails on XZ scans and drops spectral axes.
            images = resources.enter_context(LifFile(path)).images
            private += [f"the photon records of {image.path}" for image in images if image.is_flim]
            layers = (a for image in images if not image.is_flim for a in _from_lif(image))
    return Picture(list(layers), private=tuple(private))


def _from_bioio(reader: Any, is_bgr: bool) -> Iterator[Layer]:
    """Through a reader itself: `bioio.BioImage` keeps only the first plane of an unusual axis."""
    for number, name in enumerate(reader.scenes):
        reader.set_scene(number)
        is_mosaic = "M" in reader.dims.order and reader.dims.M > 1
        scene = reader.mosaic_xarray_dask_data if is_mosaic else reader.xarray_dask_data
        if is_bgr and "S" in scene.dims:
            scene = scene.isel(S=[2, 1, 0])
        steps = reader.physical_pixel_sizes._asdict()
        steps["T"] = reader.time_interval and reader.time_interval.total_seconds()
        yield from scene_layers(scene, name, reader.channel_names or [], steps)


def _from_lif(image: LifImageABC) -> Iterator[Layer]:
    # Copy-on-write, since the library turns BGR into RGB in place.
    scene = DataArray(image.asarray(mode="c", out="memmap"), dims=image.dims)  # type: ignore[call-arg]
    channels = [
        c.get("LUTName", "") for c in image.xml_element.iterfind("Data/Image//ChannelDescription")
    ]
    steps = {
        axis: abs(positions[1] - positions[0]) * (1 if axis == "T" else 1e6)
        for axis, positions in image.coords.items()
        if axis in ("T", "Z", "Y", "X")
    }
    return scene_layers(scene, image.path, channels, steps)


def scene_layers(
    scene: DataArray, name: str, channels: list[str], steps: dict[str, Any]
) -> Iterator[Layer]:
    """A layer for each position on the axes that OME lacks. `steps` are in µm and seconds."""
    scene = scene.expand_dims([axis for axis in _AXES if axis not in scene.dims])
    check_size(scene.sizes["Y"] * scene.sizes["X"], scene.shape)
    ome: dict[str, Any] = {}
    for axis, step in steps.items():
        key, unit = ("TimeIncrement", "s") if axis == "T" else (f"PhysicalSize{axis}", "µm")
        ome |= {key: float(step), f"{key}Unit": unit} if step else {}
    if len(channels) == scene.sizes["C"]:
        ome["Channel"] = {"Name": [str(channel) for channel in channels]}
    others = [axis for axis in scene.dims if axis not in _AXES]
    samples = scene.transpose(*others, *_AXES).data
    for index in np.ndindex(*samples.shape[: len(others)]):
        where = [f"{a}={at}" for a, at in zip(others, index, strict=True) if scene.sizes[a] > 1]
        named = ome | {"Name": " ".join([name, *where])}
        yield Layer(samples[index], is_rgb=scene.sizes["S"] == 3, axes="TCZ", ome=named)
