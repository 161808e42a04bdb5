"""Synthetic clean images, with the structure that photographs of nature lack."""

import string
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from torch import Tensor

from boostdenoise.arrays.filters import random_crop
from boostdenoise.training.corruption import log_uniform

_SIDE = 512  # Drawn at twice the final size, so that edges are anti-aliased.


def _colour(rng: np.random.Generator) -> tuple[int, ...]:
    colour = rng.uniform(0, 255) + rng.normal(0, rng.choice([8, 40]), 3)
    return tuple(int(value) for value in colour.clip(0, 255))


def _stripes(rng: np.random.Generator) -> Image.Image:
    y, x = np.mgrid[:_SIDE, :_SIDE].astype(np.float32)
    angle, period = rng.uniform(0, np.pi), log_uniform(rng, 5, 40)
    bend = rng.uniform(0, 14) * np.sin((x * rng.normal() + y * rng.normal()) / 70)
    wave = np.sin((x * np.cos(angle) + y * np.sin(angle) + bend) * 2 * np.pi / period)
    mask = Image.fromarray((127.5 + 127.5 * np.tanh(wave * rng.uniform(0.3, 2))).astype(np.uint8))
    first, second = (Image.new("RGB", mask.size, _colour(rng)) for _ in range(2))
    return Image.composite(first, second, mask)


def _dead_leaves(rng: np.random.Generator) -> Image.Image:
    """Occluding shapes of all sizes, a few of them striped like cloth."""
    image = _stripes(rng)
    count = int(rng.choice([30, 150, 600]))
    striped = rng.integers(count, size=4)
    for leaf in range(count):
        radius = 150 if leaf in striped else min(9 / np.sqrt(rng.uniform(1e-4, 1)), 150)
        circle = (*rng.uniform(0, _SIDE, 2), radius)
        sides, rotation = int(rng.choice([3, 4, 4, 60])), rng.uniform(0, 360)
        if leaf in striped:
            mask = Image.new("L", image.size)
            ImageDraw.Draw(mask).regular_polygon(circle, sides, rotation, fill=255)
            image.paste(_stripes(rng), mask=mask)
        else:
            ImageDraw.Draw(image).regular_polygon(circle, sides, rotation, fill=_colour(rng))
    return image


def _motif(photograph: Image.Image, rng: np.random.Generator) -> Image.Image:
    width, height = (int(log_uniform(rng, 8, 90)) for _ in range(2))
    motif = Image.new("RGB", (width, height), _colour(rng))
    if rng.random() < 0.3:
        motif.paste(photograph, tuple(-rng.integers(_SIDE - 90, size=2)))
    draw = ImageDraw.Draw(motif)
    for _ in range(rng.integers(2, 7)):
        corners = rng.uniform(-0.3, 1.3, (2, 2)) * motif.size
        if rng.random() < 0.2:
            draw.line(corners.ravel().tolist(), _colour(rng), int(rng.integers(1, 5)))
        else:
            shape = draw.ellipse if rng.random() < 0.12 else draw.rectangle
            shape(np.sort(corners, axis=0).ravel().tolist(), fill=_colour(rng))
    return motif


def _wall(photograph: Image.Image, rng: np.random.Generator) -> Image.Image:
    """One motif repeated on a plane, seen in perspective."""
    motif = _motif(photograph, rng)
    repeats = (3 * _SIDE // motif.height, 3 * _SIDE // motif.width, 1)
    a, b, c, d = rng.normal(0, rng.choice([0.02, 0.2, 0.35]), 4)
    warp = (1 + a, b, _SIDE / 2, c, 1 + d, _SIDE / 2, *rng.uniform(-5e-4, 7e-4, 2) * rng.random())
    return Image.fromarray(np.tile(np.array(motif), repeats)).transform(
        (_SIDE, _SIDE), Image.Transform.PERSPECTIVE, warp, Image.Resampling.BILINEAR
    )


def _facades(photograph: Image.Image, rng: np.random.Generator) -> Image.Image:
    image = _wall(photograph, rng)
    if rng.random() < 0.6:
        mask = Image.new("L", image.size)
        circle = (*rng.uniform(0, _SIDE, 2), rng.uniform(150, 350))
        ImageDraw.Draw(mask).regular_polygon(circle, 4, rng.uniform(0, 360), fill=255)
        image.paste(photograph if rng.random() < 0.4 else _wall(photograph, rng), mask=mask)
    return image


def _cloth(photograph: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Stripes or checks that the photograph shades, and covers in part."""
    weave = Image.blend(_stripes(rng), _stripes(rng), float(rng.choice([0, 0.5])))
    regions = photograph.reduce(16).resize(photograph.size, Image.Resampling.BICUBIC).convert("L")
    middle = float(np.median(np.array(regions)))
    mask = regions.point([255 * (value > middle) for value in range(256)])
    return Image.composite(Image.blend(weave, regions.convert("RGB"), 0.4), photograph, mask)


def _text(rng: np.random.Generator) -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE), _colour(rng))
    size, ink = int(rng.integers(18, 70)), _colour(rng)
    font = ImageFont.load_default(size)
    letters = list(string.ascii_letters + string.digits + " " * 12)
    for top in range(0, _SIDE, int(1.3 * size)):
        ImageDraw.Draw(image).text((0, top), "".join(rng.choice(letters, 60)), ink, font)
    return image


def _cells(rng: np.random.Generator) -> Image.Image:
    """Filaments and spots on a dark ground, blurred as by a microscope."""
    image = Image.new("RGB", (_SIDE, _SIDE))
    draw = ImageDraw.Draw(image)
    for _ in range(rng.integers(20, 150)):
        heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.12, rng.integers(2, 50)).cumsum()
        path = rng.uniform(0, _SIDE, 2) + 5 * np.c_[np.cos(heading), np.sin(heading)].cumsum(0)
        draw.line(path.ravel().tolist(), _colour(rng), int(rng.integers(1, 6)))
        draw.circle(rng.uniform(0, _SIDE, 2).tolist(), rng.exponential(5) + 1, _colour(rng))
    focused, haze = (image.filter(ImageFilter.GaussianBlur(r)) for r in (rng.uniform(1.5, 5), 20))
    return Image.blend(focused, haze, rng.uniform(0.1, 0.7))


def draw_scene(photograph: Tensor, rng: np.random.Generator) -> Tensor:
    """An RGB image of 256x256 in [0, 1], which borrows textures from a CHW `photograph`."""
    crop = random_crop(photograph, _SIDE // 2, rng).expand(3, -1, -1).permute(1, 2, 0)
    backdrop = Image.fromarray((crop.clamp(0, 1) * 255).byte().numpy())
    backdrop = backdrop.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    kinds: list[Callable[[np.random.Generator], Image.Image]] = [
        partial(_facades, backdrop),
        partial(_cloth, backdrop),
        _dead_leaves,
        _text,
        _cells,
    ]
    image = kinds[rng.choice(len(kinds), p=[0.48, 0.14, 0.22, 0.07, 0.09])](rng)
    if rng.random() < 0.6:  # Real surfaces are shaded and stained, and reflect their surroundings.
        image = Image.blend(image, backdrop, rng.uniform(0.05, 0.45))
    if rng.random() < 0.5:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.4)))
    resampling = Image.Resampling.LANCZOS if rng.random() < 0.5 else Image.Resampling.BOX
    pixels = np.array(image.resize((_SIDE // 2, _SIDE // 2), resampling))
    return torch.from_numpy(pixels).permute(2, 0, 1) / 255


def draw_ground(rng: np.random.Generator) -> Tensor:
    """An RGB image of 256x256 in [0, 1] that blades, pebbles, threads or planks fill."""
    image = Image.new("L", (_SIDE, _SIDE), int(rng.integers(120)))
    draw, width = ImageDraw.Draw(image), log_uniform(rng, 2, 14)
    length = width * log_uniform(rng, 1, 60) if rng.random() < 0.6 else 0
    headings = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]) + np.array(
        [0, rng.choice([0, np.pi / 2])]
    )
    disorder, shadow = rng.choice([0, 0.3, 3]), int(rng.integers(3))
    count = int(min(2 * _SIDE**2 / (width * (width + 2 * length)), 20_000))
    for x, y, tone, size, heading in zip(
        *rng.uniform(-20, _SIDE + 20, (2, count)),
        rng.beta(rng.uniform(1, 4), rng.uniform(1, 4), count) * 255,
        rng.lognormal(0, rng.uniform(0, 0.5), count),
        rng.choice(headings, count) + rng.normal(0, disorder, count),
        strict=True,
    ):
        across, down = size * length * np.cos(heading), size * length * np.sin(heading)
        for shift, ink in ((shadow, tone / 3), (0, tone)):
            if length:
                ends = x - across + shift, y - down + shift, x + across + shift, y + down + shift
                draw.line(ends, int(ink), round(size * width))
            else:
                draw.circle((x + shift, y + shift), size * width / 1.5, int(ink))
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5)))
    grey = np.array(image.resize((_SIDE // 2, _SIDE // 2), Image.Resampling.LANCZOS)) / 255
    tint = rng.uniform(0.5, 1, (3, 1, 1)) * log_uniform(rng, 0.25, 1)
    return torch.from_numpy(tint * grey + rng.random() * (1 - tint)).float()
