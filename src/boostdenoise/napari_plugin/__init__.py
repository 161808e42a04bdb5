"""A panel for the napari viewer, which finds it through `napari.yaml`."""
