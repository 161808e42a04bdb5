"""The calibration that ImageJ keeps in a TIFF's description."""

from typing import Any

from tifffile import TiffFile

# ImageJ takes any text as a unit, and escapes what is not ASCII. The values are OME's symbols.
_UNITS = {
    **dict.fromkeys(("micron", "microns", "um", "µm", r"\u00B5m"), "µm"),
    **{symbol: symbol for symbol in ("nm", "mm", "cm", "m", "ms", "s", "min", "h")},
    **{"inch": "in", "sec": "s", "msec": "ms", "hour": "h"},
}


def calibration(file: TiffFile) -> dict[str, Any]:
    """The pixel sizes and the time step that have a known unit, in the form of `Layer.ome`."""
    described = file.imagej_metadata or {}
    unit = described.get("unit")
    width, height = (count and 1 / count for count in file.pages.first.resolution)
    depth = described.get("spacing", 1 if "slices" in described else None)  # ImageJ omits a 1.
    steps = {
        "PhysicalSizeX": (width, unit),
        "PhysicalSizeY": (height, described.get("yunit", unit)),
        "PhysicalSizeZ": (depth, described.get("zunit", unit)),
        "TimeIncrement": (described.get("finterval"), described.get("tunit", "s")),
    }
    ome: dict[str, Any] = {}
    for key, (step, name) in steps.items():
        if step and isinstance(step, int | float) and name in _UNITS:
            ome |= {key: abs(float(step)), f"{key}Unit": _UNITS[name]}
    return ome
