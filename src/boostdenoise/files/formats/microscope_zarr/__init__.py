"""OME-Zarr 0.4 and 0.5, as specified at https://ngff.openmicroscopy.org."""

from boostdenoise.files.formats.microscope_zarr.reading import read
from boostdenoise.files.formats.microscope_zarr.writing import obstacle, write

__all__ = ["obstacle", "read", "write"]
