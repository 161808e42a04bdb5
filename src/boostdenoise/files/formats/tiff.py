"""TIFF, page for page, so that OME and ImageJ descriptions stay true word for word."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffPage

from boostdenoise.errors import ImageFileError
from boostdenoise.files.picture import Layer, Picture, check_size

_ORIENTATION, _XMP = 274, 700
# Document, make, model, page name, date, artist and copyright, which EXIF numbers alike.
_TEXT_TAGS = (269, 271, 272, 285, 306, 315, 33432)
_IMAGEJ_TAGS = (50838, 50839)  # Display ranges, colour tables and slice labels.
_COMPRESSED = {"compression": "zlib"}


def read(path: Path) -> Picture:
    with tifffile.TiffFile(path) as file:
        pages = [page.aspage() for page in file.pages]
        _check(file, pages)
        first, series = pages[0], file.series[0]
        if series.is_truncated:  # ImageJ lists only the first page of a stack over 4 GB.
            check_size(0, series.shape)
            layers = [_layer(file, first, series.asarray())]
        elif all(page.hash == first.hash for page in pages):
            stack = file.asarray(key=range(len(pages)))
            layers = [
                _layer(
                    file, first, stack.reshape(series.shape) if stack.size == series.size else stack
                )
            ]
        else:
            layers = [_layer(file, page, page.asarray()) for page in pages]
        exif = Image.Exif()
        exif.update({code: first.tags.valueof(code) for code in _TEXT_TAGS if code in first.tags})
        has_size = first.resolutionunit != RESUNIT.NONE and "XResolution" in first.tags
        dpi = first.get_resolution(RESUNIT.INCH) if has_size else None
        return Picture(
            layers,
            first.iccprofile,
            exif.tobytes() if exif else None,
            first.tags.valueof(_XMP),
            dpi,
        )


def _check(file: tifffile.TiffFile, pages: list[TiffPage]) -> None:
    check_size(
        max(page.imagelength * page.imagewidth for page in pages),
        (sum(page.size for page in pages),),
    )
    # tifffile only logs a broken chain of pages, and would return just the first few.
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if any(file.filehandle.read(file.tiff.offsetsize)) or any(
        offset + count > file.filehandle.size
        for page in pages
        for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)
    ):
        raise ImageFileError("it is truncated; copy it again")
    if any(page.subifds or page.photometric == PHOTOMETRIC.CFA for page in pages):
        raise ImageFileError("it is a pyramid or an undeveloped mosaic; export the full-size image")


def _layer(file: tifffile.TiffFile, page: TiffPage, pixels: np.ndarray) -> Layer:
    planar = page.axes.startswith("S")
    samples = (
        np.moveaxis(pixels, -3, -1) if planar else pixels if "S" in page.axes else pixels[..., None]
    )
    photometric, colormap = PHOTOMETRIC(page.photometric), page.colormap
    if photometric == PHOTOMETRIC.YCBCR and page.compression in (6, 7):  # JPEG decodes to RGB.
        photometric = PHOTOMETRIC.RGB
    ceiling = (
        2**page.bitspersample - 1
        if samples.dtype.kind in "ub" and page.photometric != PHOTOMETRIC.PALETTE
        else None
    )
    # A microscope's colour table only tints intensities, and those are what is to be denoised.
    if colormap is not None and photometric == PHOTOMETRIC.PALETTE:
        is_ramp = page.bitspersample >= 8 and (np.diff(colormap.astype(int)) >= 0).all()
        if not (file.is_imagej or is_ramp):
            table = (colormap.T >> (8 if colormap.max() > 255 else 0)).astype(np.uint8)
            samples = np.concatenate([table[samples[..., 0].astype(int)], samples[..., 1:]], -1)
            photometric, colormap = PHOTOMETRIC.RGB, None
    elif ceiling is not None and ceiling < 255:
        samples, ceiling = samples.astype(np.uint8) * np.uint8(255 // ceiling), None
    first_extra = samples.shape[-1] - len(page.extrasamples)
    alpha = tuple(
        first_extra + i
        for i, kind in enumerate(page.extrasamples)
        if kind != EXTRASAMPLE.UNSPECIFIED
    )
    tiff_only = None
    if photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE):
        tiff_only = f"{photometric.name} colours"
    elif EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        tiff_only = "premultiplied alpha"
    options: dict[str, Any] = {
        "photometric": photometric,
        "planarconfig": "separate" if planar else "contig" if samples.shape[-1] > 1 else None,
        "extrasamples": page.extrasamples or None,
        "colormap": colormap,
        "description": page.description.encode() or None,
        "metadata": None,
        "iccprofile": page.iccprofile,
        "resolution": page.resolution if all(page.resolution) else None,
        "resolutionunit": page.resolutionunit,
        "subfiletype": page.subfiletype,
        "extratags": [page.tags[code].astuple() for code in _IMAGEJ_TAGS if code in page.tags],
        # ImageJ reads a stack as one uncompressed run, and its own tags in the file's byte order.
        "byteorder": file.byteorder,
        **(_COMPRESSED if page.compression != 1 and not file.is_imagej else {}),
    }
    orientation = int(page.tags.valueof(_ORIENTATION, 1))
    return Layer(
        samples, photometric == PHOTOMETRIC.RGB, alpha, ceiling, orientation, options, tiff_only
    )


def write(picture: Picture, path: Path) -> None:
    exif = Image.Exif()
    exif.load(picture.exif or b"")
    tags: list[Any] = [
        (code, "s", 0, str(exif[code]).encode(), True) for code in _TEXT_TAGS if code in exif
    ]
    if picture.xmp:
        tags.append((_XMP, "B", len(picture.xmp), picture.xmp, True))
    is_big = sum(layer.samples.nbytes for layer in picture.layers) > 2**32 - 2**25
    byteorder = picture.layers[0].tiff.get("byteorder")
    with tifffile.TiffWriter(path, bigtiff=is_big, byteorder=byteorder, ome=False) as file:
        for layer in picture.layers:
            options = dict(layer.tiff) or _options_for(layer, picture)
            options.pop("byteorder", None)
            orientation = [(_ORIENTATION, "H", 1, layer.orientation, False)] * (
                layer.orientation != 1
            )
            options["extratags"] = [*options.get("extratags", ()), *tags, *orientation]
            samples = layer.samples
            if options["planarconfig"] != "contig":
                samples = (
                    np.moveaxis(samples, -1, -3) if options["planarconfig"] else samples[..., 0]
                )
            file.write(samples, **options)


def _options_for(layer: Layer, picture: Picture) -> dict[str, Any]:
    """How to write a layer that came from another format."""
    count = layer.samples.shape[-1]
    extras = range(3 if layer.is_rgb else 1, count)
    return {
        "photometric": "rgb" if layer.is_rgb else "minisblack",
        "planarconfig": "contig" if count > 1 else None,
        "extrasamples": ["unassalpha" if s in layer.alpha else "unspecified" for s in extras]
        or None,
        "iccprofile": picture.icc_profile,
        "resolution": picture.dpi and tuple(map(float, picture.dpi)),
        **_COMPRESSED,
    }
