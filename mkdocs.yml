site_name: boostdenoise
site_description: Make any image denoiser better on the image in front of it.
theme: readthedocs
exclude_docs: hooks.py
hooks: [docs/hooks.py]
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # Importing is what finds adapters/, which is mapped into the package.
            force_inspection: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            filters: ["!^_"]
nav:
  - Guide: index.md
  - Arrays: arrays.md
  - Noise: noise.md
  - Series: series.md
  - Files and the command line: command-line.md
  - Microscope files: microscopy.md
  - napari: napari.md
  - Adapters: adapters.md
  - API reference: api.md
  - Method: method.md
  - Results: results.md
  - Speed: speed.md
  - Training: training.md
  - Limits: limits.md
  - Contributing: contributing.md
