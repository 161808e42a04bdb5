"""A new OME-Zarr folder, or a copy of one with other pixels."""

import shutil
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from skimage.transform import resize

from boostdenoise.files.formats.microscope_zarr.reading import STEP_KEYS, UNIT_NAMES, Store
from boostdenoise.files.formats.tiff.ome import with_dtypes
from boostdenoise.files.picture import Layer, Picture

_CHUNK = 1024
_AXIS_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}
_TINTS = ("FF0000", "00FF00", "0000FF", "00FFFF", "FF00FF", "FFFF00")


def obstacle(picture: Picture) -> str | None:
    """What of `picture` an OME-Zarr cannot hold, if anything."""
    if any("Q" in layer.ome_axes for layer in picture.layers):
        return "other axes than time, channels and depth"
    return next((layer.tiff_only for layer in picture.layers if layer.tiff_only), None)


def write(picture: Picture, path: Path) -> list[str]:
    if isinstance(picture.original, Store):
        _rewrite(picture.original, picture.layers, path)
        return []
    root = zarr.open_group(path, mode="w", zarr_format=2)  # Version 0.4, which most viewers read.
    if len(picture.layers) == 1:
        _create(picture.layers[0], root)
    else:
        _create_scenes(picture.layers, root)
    return picture.metadata_beyond("ome")


def _create_scenes(layers: list[Layer], root: zarr.Group) -> None:
    """Each scene is an image in a numbered folder, and the root lists them all."""
    scenes = [_create(layer, root.create_group(str(n))) for n, layer in enumerate(layers)]
    images = [scene["multiscales"][0] for scene in scenes]
    root.attrs["multiscales"] = [
        image | {"datasets": [d | {"path": f"{number}/{d['path']}"} for d in image["datasets"]]}
        for number, image in enumerate(images)
    ]
    if len({tuple(c["label"] for c in scene["omero"]["channels"]) for scene in scenes}) == 1:
        root.attrs["omero"] = scenes[0]["omero"]


def _create(layer: Layer, group: zarr.Group) -> dict[str, Any]:
    """Write a layer as a TCZYX image, with its samples as channels. Returns its metadata."""
    *leading, height, width, samples = layer.upright_shape
    sizes = dict.fromkeys("TCZ", 1) | dict(zip(layer.ome_axes, leading, strict=True))
    shapes = [(sizes["T"], sizes["C"] * samples, sizes["Z"], height, width)]
    while max(shapes[-1][-2:]) > _CHUNK:
        shapes.append((*shapes[0][:3], -(-shapes[-1][3] // 2), -(-shapes[-1][4] // 2)))
    pyramid = [_array(group, str(n), shape, layer.dtype) for n, shape in enumerate(shapes)]
    ranges = np.zeros((shapes[0][1], 2))
    for index in layer.indices():
        at = dict.fromkeys("TCZ", 0) | dict(zip(layer.ome_axes, index, strict=True))
        for channel, plane in enumerate(
            np.moveaxis(layer.upright(index), -1, 0), at["C"] * samples
        ):
            pyramid[0][at["T"], channel, at["Z"]] = plane
            seen = np.append(plane[np.isfinite(plane)], ranges[channel])
            ranges[channel] = seen.min(), seen.max()
    _fill_coarser_levels(pyramid)
    metadata = {"multiscales": [_multiscale(layer, shapes)], "omero": _omero(layer, ranges)}
    group.update_attributes(metadata)
    return metadata


def _multiscale(layer: Layer, shapes: list[Any]) -> dict[str, Any]:
    axes, steps = [], []
    for letter, kind in _AXIS_TYPES.items():
        key = STEP_KEYS.get(letter, "")
        axes.append({"name": letter.lower(), "type": kind})
        symbol = layer.ome.get(f"{key}Unit", "s" if letter == "T" else "µm")
        if key in layer.ome:
            axes[-1]["unit"] = UNIT_NAMES.get(symbol, symbol)
        steps.append(layer.ome.get(key, 1.0))
    scales = [(np.divide(shapes[0], shape) * steps).tolist() for shape in shapes]
    datasets = [
        {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        for level, scale in enumerate(scales)
    ]
    name = layer.ome.get("Name", "image")
    return {"version": "0.4", "name": name, "axes": axes, "datasets": datasets}


def _omero(layer: Layer, ranges: np.ndarray) -> dict[str, Any]:
    """The channels' names, and the colours and ranges that the format demands with them."""
    names, samples = layer.ome.get("Channel", {}).get("Name"), layer.samples.shape[-1]
    channels = [
        {
            "label": names[number // samples] if names else f"Channel {number}",
            "color": _TINTS[number % len(_TINTS)] if len(ranges) > 1 else "FFFFFF",
            "window": {"min": low, "max": high, "start": low, "end": high},
            "active": True,
        }
        for number, (low, high) in enumerate(ranges.tolist())
    ]
    return {"channels": channels}


def _rewrite(store: Store, layers: list[Layer], path: Path) -> None:
    """Copy all of a folder but its images' arrays, and write those anew."""
    replaced = {store.path / array.path for pyramid in store.pyramids for array in pyramid}
    _copy(store.path, path, replaced)
    root = zarr.open_group(path, mode="r+", use_consolidated=False)
    for old, layer in zip(store.pyramids, layers, strict=True):
        pyramid = [_array(root, a.path, a.shape, layer.dtype, like=a) for a in old]
        for index in layer.indices():
            pyramid[0][index] = layer.plane(index)[..., 0]
        _fill_coarser_levels(pyramid)
    if zarr.open_group(store.path, mode="r").metadata.consolidated_metadata:
        zarr.consolidate_metadata(path)
    if (xml := path / "OME/METADATA.ome.xml").exists():
        pairs = zip(store.pyramids, layers, strict=True)
        dtypes = {old[0].dtype.name: layer.dtype.name for old, layer in pairs}
        xml.write_text(with_dtypes(xml.read_text("utf-8"), dtypes), "utf-8")


def _copy(source: Path, target: Path, left_out: set[Path]) -> None:
    """`shutil.copytree` would copy a read-only folder's mode, and so bar the new arrays."""
    target.mkdir()
    for entry in set(source.iterdir()) - left_out:
        if entry.is_dir():
            _copy(entry, target / entry.name, left_out)
        else:
            shutil.copyfile(entry, target / entry.name)


def _array(
    group: zarr.Group, name: str, shape: Any, dtype: np.dtype, like: zarr.Array | None = None
) -> zarr.Array:
    """An array whose chunks lie within a plane, so that writing a plane rewrites no other."""
    return group.create_array(
        name,
        shape=shape,
        dtype=dtype,
        chunks=(*[1] * (len(shape) - 2), *(min(side, _CHUNK) for side in shape[-2:])),
        chunk_key_encoding={"name": "v2", "separator": "/"}
        if group.metadata.zarr_format == 2
        else None,
        attributes=None if like is None else dict(like.attrs),
        dimension_names=None if like is None else getattr(like.metadata, "dimension_names", None),
    )


def _fill_coarser_levels(pyramid: list[zarr.Array]) -> None:
    """Shrink each level into the next. One with fewer planes takes the nearest of them."""
    for fine, coarse in pairwise(pyramid):
        ratios = np.divide(fine.shape, coarse.shape)[:-2]
        for index in np.ndindex(*coarse.shape[:-2]):
            plane = fine[tuple((ratios * index).astype(int).tolist())]
            small = resize(
                plane, coarse.shape[-2:], 1, "edge", preserve_range=True, anti_aliasing=False
            )
            coarse[index] = small if coarse.dtype.kind == "f" else small.round()
