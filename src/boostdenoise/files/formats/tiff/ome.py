"""An OME-TIFF's XML. It is edited as text, so that all else in it stays word for word."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

_REFERENCE = re.compile(r"<(?:\w+:)?UUID\b[^>]*?(?:/>|>([^<]*)</(?:\w+:)?UUID>)")
_OWN_UUID = re.compile(r"""<(?:\w+:)?OME\b[^>]*\sUUID=["']([^"']*)""")
_PIXELS = re.compile(r"<(?:\w+:)?Pixels\b[^>]*>")
_TYPES = {"bool": "bit", "float32": "float", "float64": "double"}


def is_in_name(path: Path) -> bool:
    """Whether a TIFF's name promises OME-XML."""
    return path.stem.lower().endswith(".ome")


def without_references_to_itself(xml: str, name: str) -> str:
    """Bio-Formats follows a file name to the planes. With none, it stays in the file it opened."""
    own = root[1] if (root := _OWN_UUID.search(xml)) else None
    is_alone = len({match[1] for match in _REFERENCE.finditer(xml)}) == 1

    def unless_own(match: re.Match[str]) -> str:
        is_own = match[1] == own if own else is_alone or f'"{name}"' in match[0]
        return "" if is_own else match[0]

    return _REFERENCE.sub(unless_own, xml)


def names_other_files(xml: str) -> bool:
    """Whether XML with no references to its own file is of a set of files."""
    return bool(_REFERENCE.search(xml)) or "BinaryOnly" in xml


def with_dtypes(xml: str, dtypes: dict[str, str]) -> str:
    """The XML once the pixels' types have changed from the keys of `dtypes` to its values."""
    types = {_TYPES.get(old, old): _TYPES.get(new, new) for old, new in dtypes.items()}

    def retyped(pixels: re.Match[str]) -> str:
        for old, new in types.items():
            tag, found = re.subn(rf"""\bType=(["']){old}\1""", f'Type="{new}"', pixels[0])
            if found and old != new:
                return re.sub(r"""\sSignificantBits=["']\d+["']""", "", tag)
        return pixels[0]

    return _PIXELS.sub(retyped, xml)


def scenes(xml: str) -> list[dict[str, Any]]:
    """Each image's name, pixel sizes and channel names, in the form of `Layer.ome`."""
    found = []
    for image in ElementTree.fromstring(xml).iterfind("{*}Image[{*}Pixels]"):
        pixels = image.findall("{*}Pixels")[0]
        scene: dict[str, Any] = {
            key: value if key.endswith("Unit") else float(value)
            for key, value in pixels.items()
            if key.startswith(("PhysicalSize", "TimeIncrement"))
        }
        names = [channel.get("Name") for channel in pixels.iterfind("{*}Channel")]
        if names and all(names):
            scene["Channel"] = {"Name": names}
        found.append(scene | {key: value for key, value in image.items() if key == "Name"})
    return found
