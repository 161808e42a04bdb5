"""A picture of what each stage did."""

from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from boostdenoise.arrays.axes import Axis
from boostdenoise.errors import InputError
from boostdenoise.frames.frame import Frames, frames_by_part
from boostdenoise.frames.inputs import Inputs

_PANEL = 360
_ZOOM = 4
_TITLE, _GAP = 28, 6


def preview(
    noisy: Any, preprocessed: Any, refined: Any, *, channel_axis: Axis = "auto"
) -> Image.Image:
    """Show the noisy image, the first stage, the result and the removed noise, above a zoomed crop.

    The images are as `refine` takes them; of a batch or a stack, the first is shown.

    Returns
    -------
    PIL.Image.Image
        Notebooks display it, and its ``save`` writes it.

    Examples
    --------
    >>> import boostdenoise as bd
    >>> from skimage import data
    >>> noisy = data.hubble_deep_field()[:96, :128]
    >>> refined, report = bd.boost(noisy, full_output=True)
    >>> bd.preview(noisy, report.preprocessed, refined).mode
    'RGB'
    """
    if preprocessed is None or refined is None:
        raise InputError(
            "preview needs both results. A Report's preprocessed is the first stage's."
        )
    shown, first = _first_frame(noisy, preprocessed, channel_axis)
    _, second = _first_frame(noisy, refined, channel_axis)
    removed = shown - second
    images = shown, first, second, 0.5 + removed / (6 * removed.std() + 1e-12)

    height, width = shown.shape[-2:]
    size = (_PANEL, min(max(round(_PANEL * height / width), 1), 2 * _PANEL))
    box = _busiest_square(second.mean(0))
    sheet = Image.new(
        "RGB", (4 * (_PANEL + _GAP) - _GAP, _TITLE + size[1] + _GAP + _PANEL), "white"
    )
    for column, title in enumerate(("noisy", "first stage", "refined", "removed noise")):
        pixels = np.moveaxis((images[column].clip(0, 1) * 255).round().astype(np.uint8), 0, -1)
        panel = Image.fromarray(pixels[..., 0] if len(shown) == 1 else pixels)
        left = column * (_PANEL + _GAP)
        sheet.paste(panel.resize(size), (left, _TITLE))
        sheet.paste(
            panel.crop(box).resize((_PANEL, _PANEL), Image.Resampling.NEAREST),
            (left, _TITLE + size[1] + _GAP),
        )
        ImageDraw.Draw(sheet).text((left + 2, 3), title, "black", ImageFont.load_default(18))
    return sheet


def _first_frame(noisy: Any, result: Any, channel_axis: Axis) -> list[np.ndarray]:
    """The first grey or RGB image of both, as CHW arrays on the unit scale."""
    inputs = Inputs.of(noisy, result, None, None, channel_axis, None)
    shot = inputs.shot((0,) * len(inputs.noisy.axes.stacked))
    frames = next(iter(frames_by_part([shot], rgb=True).values()))
    (plane,) = Frames(frames).planes(torch.device("cpu"))
    return [image[0].numpy() for image in (plane.noisy, plane.first) if image is not None]


def _busiest_square(grey: np.ndarray) -> tuple[int, int, int, int]:
    side = min(_PANEL // _ZOOM, *grey.shape)
    corners = [
        (x, y)
        for y in range(0, len(grey) - side + 1, side)
        for x in range(0, grey.shape[1] - side + 1, side)
    ]
    x, y = max(
        corners, key=lambda c: np.abs(np.diff(grey[c[1] : c[1] + side, c[0] : c[0] + side])).sum()
    )
    return x, y, x + side, y + side
