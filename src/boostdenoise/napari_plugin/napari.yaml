name: boostdenoise
display_name: boostdenoise
categories: [Image Processing]
contributions:
  commands:
    - id: boostdenoise.panel
      title: Denoise an image layer
      python_name: boostdenoise.napari_plugin.panel:Panel
  widgets:
    - command: boostdenoise.panel
      display_name: Denoise
