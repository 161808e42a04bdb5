"""Opening a TIFF: checks, layers that are read plane by plane, and metadata."""

import re
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import IO, Any, cast
from xml.etree.ElementTree import ParseError

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage

from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats import exif
from boostdenoise.files.formats.directories import ENCODING_TAGS, Directories
from boostdenoise.files.formats.tiff import imagej, ome
from boostdenoise.files.formats.tiff.pages import Meaning
from boostdenoise.files.formats.tiff.stacks import MISSING_PLANES, Form, PageStack, stacks_of
from boostdenoise.files.picture import Picture, check_size

_DESCRIPTION, _COLOUR_TABLE, _XMP = 270, 320, 700
_IN_ANY_FORMAT = {274, 282, 283, 296, _XMP, 34675}  # Orientation, pixel size and the profile.
_LARGEST_THUMBNAIL = 1024


@dataclass(frozen=True)
class Original:
    """An open TIFF, the stack behind each layer, and the OME-XML for a copy."""

    file: TiffFile
    stacks: list[PageStack]
    xml: str | None


def read(path: Path, resources: ExitStack) -> Picture:
    file, xml = _open(path, resources)
    forms, tags = _survey(file)
    stacks = stacks_of(file, forms)
    _check_whole(file, stacks)
    layers = [stack.layer() for stack in stacks]
    is_in_a_set = xml is not None and ome.names_other_files(xml)
    if xml and not is_in_a_set:
        with suppress(ParseError, ValueError):  # Odd XML does not block sound pixels.
            scenes = zip(layers, ome.scenes(xml), strict=True)
            layers = [replace(layer, ome=scene) for layer, scene in scenes]
    elif file.is_imagej:
        layers = [replace(layer, ome=imagej.calibration(file)) for layer in layers]

    first = stacks[0].meaning(0).page
    # A description of this file's axes would be untrue of another file.
    is_described = file.is_shaped or file.is_imagej or xml is not None
    block, in_block = exif.from_tiff(path, not is_described) if len(forms) == 1 else (None, set())
    if re.fullmatch(r'{"shape": \[[\d, ]+]}', first.description):
        in_block.add(_DESCRIPTION)
    names = [name for code, name in tags.items() if code not in in_block]
    private = [f"the TIFF tags {', '.join(names)}"] if names else []
    if any(layer.missing is not None for layer in layers):
        private.append("the mask")
    has_size = first.resolutionunit != RESUNIT.NONE and "XResolution" in first.tags
    xmp = first.tags.valueof(_XMP)
    return Picture(
        layers,
        icc_profile=first.iccprofile,
        exif=block,
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
        dpi=first.get_resolution(RESUNIT.INCH) if has_size and all(first.resolution) else None,
        original=Original(file, stacks, xml),
        private=tuple(private),
        remarks=("it names other files of an OME set; denoise them all into one new folder",)
        * is_in_a_set,
    )


def _open(path: Path, resources: ExitStack) -> tuple[TiffFile, str | None]:
    """The file as a list of its own pages, which tifffile's readers for some makers go beyond."""
    with TiffFile(path, is_scanimage=False) as file:
        xml, is_bigtiff = file.ome_metadata, file.is_bigtiff
    flags: dict[str, Any] = {"is_mmstack": False, "is_ndtiff": False}
    if not is_bigtiff:
        flags["is_scanimage"] = False
    xml = xml and ome.without_references_to_itself(xml, path.name)
    if xml and ome.names_other_files(xml):
        return resources.enter_context(TiffFile(path, is_ome=False, is_imagej=False, **flags)), xml
    return resources.enter_context(TiffFile(path, omexml=xml, **flags)), xml


def _survey(file: TiffFile) -> tuple[dict[int, Form], dict[int, str]]:
    """Check every page. Returns each full-size page's form, and the names of descriptive tags."""
    forms, tags, reduced = {}, dict[int, str](), set()
    for number in range(len(file.pages)):
        page = file.pages.get(number).aspage()
        _check_page(page)
        reduced |= {child.shaped[2:4] for child in page.pages or ()}
        if page.is_reduced and number > 0:
            reduced.add(page.shaped[2:4])
        elif not page.is_mask:
            meaning = Meaning.of(page)
            forms[number] = Form(meaning.shape, meaning.dtype, meaning.layer(None, ""))
            applied = {_COLOUR_TABLE} if meaning.is_paletted else set()
            common = ENCODING_TAGS | _IN_ANY_FORMAT | applied
            tags |= {tag.code: tag.name for tag in page.tags if tag.code not in common}
    is_raw = file.pages.first.is_reduced and reduced  # A raw file starts with its thumbnail.
    if is_raw or len(reduced) > 1 or any(max(size) > _LARGEST_THUMBNAIL for size in reduced):
        raise ImageFileError("it is a pyramid or a raw file; export the full-size image")
    return forms, tags


def _check_whole(file: TiffFile, stacks: list[PageStack]) -> None:
    """tifffile only logs a broken chain of pages, or a description of axes that is cut off."""
    first, handle = file.pages.first, file.filehandle
    listed = [code for code, _ in Directories(cast(IO[bytes], handle)).entries(first.offset)]
    lacks_description = listed.count(_DESCRIPTION) > len(first.tags.getall(_DESCRIPTION) or ())
    handle.seek(file.pages.next_page_offset or 0)
    if lacks_description or handle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise ImageFileError("it is truncated; copy it again")
    planes = sum(prod(stack.shape[:-3]) * stack.shape[-1] for stack in stacks)
    if not file.is_ome and (file.imagej_metadata or {}).get("images", 1) > planes:
        raise ImageFileError(MISSING_PLANES)


def _check_page(page: TiffPage) -> None:
    check_size(page.imagelength * page.imagewidth)
    if page.photometric == PHOTOMETRIC.CFA or page.imagedepth > 1:
        raise ImageFileError("it is an undeveloped mosaic or a tiled volume; export plain pages")
    if page.dtype is None or page.dtype.kind not in "buif":
        raise ImageFileError("its values are neither integers nor real numbers")
    pieces = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    stored = sum(page.databytecounts)
    # GDAL leaves empty tiles out, but no sound page lacks them all.
    is_whole = page.compression == COMPRESSION.NONE and all(page.databytecounts)
    if (
        len(pieces) < prod(page.chunked)
        or stored < (page.size * min(np.min(page.bitspersample), 8) // 8 if is_whole else 1)
        or any(offset + count > page.parent.filehandle.size for offset, count in pieces)
    ):
        raise ImageFileError("it is truncated, with fewer pixels than it declares; copy it again")
