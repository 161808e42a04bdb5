"""Synthetic clean images, with the structure that photographs of nature lack."""

import string

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from torch import Tensor

_SIDE = 512  # Drawn at twice the final size, so that edges are anti-aliased.


def _colour(rng: np.random.Generator) -> tuple[int, ...]:
    colour = rng.uniform(0, 255) + rng.normal(0, rng.choice([8, 40]), 3)
    return tuple(int(value) for value in colour.clip(0, 255))


def _stripes(rng: np.random.Generator) -> Image.Image:
    y, x = np.mgrid[:_SIDE, :_SIDE].astype(np.float32)
    angle, period = rng.uniform(0, np.pi), np.exp(rng.uniform(np.log(5), np.log(40)))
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


def _facade(rng: np.random.Generator) -> Image.Image:
    """One motif repeated on a plane, seen in perspective."""
    size = rng.integers(10, 70, 2)
    motif = Image.new("RGB", (int(size[0]), int(size[1])), _colour(rng))
    for _ in range(rng.integers(2, 7)):
        corners = np.sort(rng.uniform(-0.3, 1.3, (2, 2)) * size, axis=0)
        ImageDraw.Draw(motif).rectangle(corners.ravel().tolist(), fill=_colour(rng))
    wall = Image.fromarray(
        np.tile(np.array(motif), (3 * _SIDE // size[1], 3 * _SIDE // size[0], 1))
    )
    a, b, c, d = rng.normal(0, 0.2, 4)
    warp = (1 + a, b, _SIDE / 2, c, 1 + d, _SIDE / 2, *rng.uniform(-5e-4, 7e-4, 2))
    return wall.transform(
        (_SIDE, _SIDE), Image.Transform.PERSPECTIVE, warp, Image.Resampling.BICUBIC
    )


def _text(rng: np.random.Generator) -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE), _colour(rng))
    size, ink = int(rng.integers(18, 70)), _colour(rng)
    font, letters = (
        ImageFont.load_default(size),
        list(string.ascii_letters + string.digits + " " * 12),
    )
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


_KINDS = [_dead_leaves] * 4 + [_facade] * 4 + [_text, _cells]


def draw_scene(index: int) -> Tensor:
    """The `index`-th synthetic image: RGB, 256x256, in [0, 1]."""
    rng = np.random.default_rng(index)
    image = _KINDS[index % len(_KINDS)](rng).filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.2)))
    return torch.from_numpy(np.array(image.reduce(2))).permute(2, 0, 1) / 255
