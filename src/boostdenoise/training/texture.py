"""Training the network that tells noise from texture, on scenes whose noise is known."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn

from boostdenoise.arrays.colour import luminance, to_opponent
from boostdenoise.arrays.filters import mirror_to, random_crop
from boostdenoise.devices import isolated
from boostdenoise.files.datasets import image_paths, read_sample
from boostdenoise.noise.blocks import SIDE, band_means, block_dct, sample_blocks
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.floor import FEWEST_BLOCKS, Floor, find_floors
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.texture import SPECTRUM_SIZE, WEIGHTS, TextureJudge, signs
from boostdenoise.training.camera import shoot
from boostdenoise.training.corruption import (
    corrupt,
    jpeg,
    log_uniform,
    sensor_noise,
    torch_generator,
)
from boostdenoise.training.loop import Schedule, fit
from boostdenoise.training.samples import partly_defocused, view
from boostdenoise.training.scenes import draw_ground, draw_scene

_KINDS = {
    "none": 0.07,
    "white": 0.19,
    "photons": 0.11,
    "blurred": 0.21,
    "sensor": 0.12,
    "camera": 0.11,
    "odd": 0.07,
    "interpolated": 0.12,
}
_DRAWN_SCENES = 0.2  # For each photograph.
_ALL_TEXTURE = 0.25  # The share of the examples that have no plain area at all.
_SMOOTH = 0.33
_OWN_NOISE = 2 / 255  # A floor below this may be a photograph's own noise, so it teaches nothing.
_JITTER = 0.05  # Real noise is never quite as simulated, so no fine departure may decide.
_NEGLIGIBLE = 0.02  # The share of a floor below which it hardly matters how much is noise.


def train_judge(folders: Sequence[Path], output: Path, examples: int, steps: int) -> None:
    """Write the weights into `output`, from folders of clean colour photographs."""
    rng = np.random.default_rng(0)
    paths = [path for folder in folders for path in image_paths(folder)]
    sources = [torch.from_numpy(read_sample(p, False).clean).permute(2, 0, 1).half() for p in paths]
    drawn = [draw_scene(s.float(), rng) for s in sources if rng.random() < _DRAWN_SCENES]
    grounds = [_ground(source, rng) for source in 2 * sources]
    textured = round(_ALL_TEXTURE * examples)
    stock = [
        *islice(_examples(sources + drawn, rng), examples - textured),
        *islice(_examples(grounds, rng), textured),
    ]
    _descend([torch.stack(part) for part in zip(*stock, strict=True)], output, steps)


def _ground(source: Tensor, rng: np.random.Generator) -> Tensor:
    """A drawn texture, or a piece of a photograph that is busy throughout; perhaps a JPEG."""
    if rng.random() < 0.5:
        ground = draw_ground(rng)
    else:
        views = (view(source, 64, log_uniform(rng, 0.35, 1), rng) for _ in range(12))
        ground = mirror_to(max(views, key=_least_detail), 256, 256)
    return jpeg(ground, int(rng.integers(70, 96)), rng) if rng.random() < 0.35 else ground


def _least_detail(image: Tensor) -> float:
    return float(F.avg_pool2d(image[:1].diff().abs(), 15).min())


def _descend(stock: list[Tensor], output: Path, steps: int) -> None:
    def draw(rng: np.random.Generator) -> tuple[Tensor, ...]:
        chosen = rng.integers(len(stock[0]), size=schedule.batch)
        seen, *truth = (part[chosen] for part in stock)
        return seen + _JITTER * torch.randn(seen.shape, generator=torch_generator(rng)), *truth

    def save(_: int) -> None:
        state = {name: value.clone() for name, value in judge.state_dict().items()}
        save_file(state, output / WEIGHTS.name)

    schedule = Schedule(steps, batch=256, learning_rate=4e-3, checkpoint_every=steps)
    with isolated(0):
        judge = TextureJudge()
    fit(_Objective(judge), draw, schedule, output, torch.device("cpu"), save)


class _Objective(nn.Module):
    """The error in the shares, which grey lacks for chroma, and in the flags that are known."""

    def __init__(self, judge: TextureJudge) -> None:
        super().__init__()
        self.judge = judge

    def forward(self, seen: Tensor, shares: Tensor, flags: Tensor) -> Tensor:
        logs, logits = self.judge(seen).float().split(SPECTRUM_SIZE, 1)
        found, true = (x + _NEGLIGIBLE for x in (logs.clamp_max(1).exp(), shares.clamp(0, 1)))
        # What the error would cost a Wiener filter: most on pure noise, and on pure texture.
        cost = ((found - true).square() / (true * (1 + 2 * _NEGLIGIBLE - true))).log1p()
        cost = cost + 0.3 * (found / true).log().abs()
        known = ~flags.isnan()
        doubt = F.binary_cross_entropy_with_logits(logits[known], flags[known])
        return cost[shares >= 0].mean() + 0.5 * doubt


def _examples(sources: Sequence[Tensor], rng: np.random.Generator) -> Iterator[tuple[Tensor, ...]]:
    while True:
        kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
        chosen = rng.integers(len(sources), size=1 if kind == "camera" else rng.integers(1, 4))
        scene = _scene([sources[index] for index in chosen], kind, rng)
        clean, noisy, flags = _with_noise(scene, kind, rng)
        blocks = sample_blocks([noisy], clipping_limits([noisy]))
        is_usable = ~blocks.is_print & (blocks.clipped_share < rng.choice([0.03, 2]))
        if is_usable.sum() < FEWEST_BLOCKS:
            continue
        level, floor = find_floors(blocks[is_usable])
        if flags[1] == 0 and np.mean(floor.blocks.clipped_share > 0.1) > 0.1:
            flags = flags[0], math.nan  # Clipping thins the noise out.
        if kind == "none" and level.power[0, 2] < _OWN_NOISE**2:
            continue
        for each in [floor] if floor.curve.is_constant or flags[1] == 1 else [floor, level]:
            yield (
                signs(each),
                _shares(each, noisy - clean),
                torch.tensor(flags, dtype=torch.float32),
            )


def _shares(floor: Floor, noise: Tensor) -> Tensor:
    """The noise's power in all but the busiest blocks, over the floor's; -1 for grey's chroma."""
    position = torch.from_numpy(floor.blocks.position)
    top, left = (position * torch.tensor(noise.shape[1:]) - SIDE / 2).round().long().T
    pixels = noise.unfold(1, SIDE, 1).unfold(2, SIDE, 1).movedim(0, 2)[top, left]
    power = floor.ranked(band_means(to_opponent(block_dct(pixels)).square()))
    shares = power[: len(power) * 3 // 4 + 1].mean((0, 1)) / floor.power
    return F.pad(
        torch.from_numpy(shares).float().flatten(), (0, SPECTRUM_SIZE - shares.size), value=-1
    )


def _scene(sources: Sequence[Tensor], kind: str, rng: np.random.Generator) -> Tensor:
    """A crop of whichever source is busier there."""
    side = int(log_uniform(rng, 40 if rng.random() < 0.15 else 112, 300)) // 2 * 2
    zoom = (
        log_uniform(rng, 0.9, 3)
        if kind == "camera"
        else rng.choice([1, log_uniform(rng, 0.5, 1.5)])
    )
    # A small crop is often all texture. Mirrored, it stands for a large picture that is.
    tile = min(side, int(rng.integers(56, 130))) if rng.random() < 0.4 else side
    views = (view(source, tile, zoom, rng) for source in sources)
    scene = max(views, key=lambda crop: float(crop[0, ::2].diff().abs().median()))
    scene = mirror_to(scene, side, side).expand(3, -1, -1)
    if kind == "camera":
        return partly_defocused(scene, rng) if rng.random() < 0.7 else scene
    if rng.random() < 0.6:
        scene = luminance(scene)
    if kind != "none" and rng.random() < _SMOOTH:  # As through a microscope, or of a blank wall.
        blurred = _blurred(scene, log_uniform(rng, 0.6, 6)) ** rng.uniform(1, 2.5)
        return blurred.lerp(blurred.mean(), rng.choice([0, 0, 0.9, 1]))
    return scene


def _blurred(image: Tensor, down: float, across: float | None = None) -> Tensor:
    return torch.from_numpy(gaussian_filter(image.numpy(), (0, down, across or down)))


def _with_noise(
    scene: Tensor, kind: str, rng: np.random.Generator
) -> tuple[Tensor, Tensor, tuple[float, float]]:
    """The clean and noisy image; whether the noise is white, and follows brightness, or NaN."""
    generator, sigma = torch_generator(rng), log_uniform(rng, 1.5, 50) / 255
    if kind == "none":
        return scene, scene, (1, 0)
    if kind == "camera":
        clean, noisy = shoot(scene, rng)
        if rng.random() < 0.12:
            clean, noisy = luminance(clean), luminance(noisy)
        return clean, noisy, (0, 1)
    if kind == "sensor":
        model = sensor_noise(rng, len(scene))
        return scene, corrupt(scene, model, rng), (model.is_white, 1)
    if kind == "photons":
        model = NoiseModel.poisson_gaussian(
            5 * sigma**2, read_noise=sigma * log_uniform(rng, 0.05, 1)
        )
        return scene, corrupt(scene, model, rng), (1, 1)
    noise = torch.randn(scene.shape, generator=generator)
    flags: tuple[float, float] = (kind == "white", 0)
    if kind == "blurred" and rng.random() < 0.15:
        mode, side = str(rng.choice(["nearest", "bilinear", "bicubic"])), scene.shape[-1]
        pair = torch.stack([scene, scene + sigma * noise])
        pair = random_crop(pair, round(side / rng.choice([2, rng.uniform(1.1, 3)])), rng)
        clean, noisy = F.interpolate(pair, side, mode=mode)
        return clean, noisy, flags
    if kind == "white" and rng.random() < 0.1:
        noise *= (0.4 * torch.randn(len(scene), 1, 1, generator=generator)).exp()
    if kind == "blurred":  # Perhaps alike in the channels, or beneath some white noise.
        noise = noise.lerp(noise[:1], rng.choice([0, 0, 0, rng.random()]))
        noise = _blurred(noise, log_uniform(rng, 0.36, 1.8))
        noise /= noise.std()
        noise += rng.choice([0, rng.random()]) * torch.randn(scene.shape, generator=generator)
    elif kind == "interpolated":
        noise = _interpolated_noise(scene, rng)
    elif kind == "odd":
        noise, flags = _odd_noise(scene, noise, rng)
    noisy = scene + sigma * noise
    return scene, (noisy.clamp(0, 1) * 255).round() / 255 if rng.random() < 0.25 else noisy, flags


def _interpolated_noise(like: Tensor, rng: np.random.Generator) -> Tensor:
    """Skewed shot noise, perhaps from one colour of a mosaic, behind a filter with a knee."""
    counts, size = log_uniform(rng, 0.7, 50), like.shape[1:]
    noise = like.new_tensor(rng.gamma(counts, size=like.shape) - counts)
    if rng.random() < 0.4:
        noise[:, ::2], noise[..., ::2] = 0, 0
    down, across = np.fft.fftfreq(size[0])[:, None], np.fft.rfftfreq(size[1])
    radius = np.hypot(down, across * log_uniform(rng, 0.8, 1.25)) / log_uniform(rng, 0.12, 0.4)
    response = (1 + radius ** rng.uniform(2, 10)) ** -0.5 + log_uniform(rng, 0.01, 0.2)
    noise = torch.fft.irfft2(torch.fft.rfft2(noise) * like.new_tensor(response), size)
    return noise / noise.std()


def _odd_noise(
    scene: Tensor, white: Tensor, rng: np.random.Generator
) -> tuple[Tensor, tuple[float, float]]:
    """Noise with one of texture's signs, which other steps go on to model."""
    match rng.integers(5):
        case 0:  # Speckle.
            looks = log_uniform(rng, 1, 30)
            factors = rng.gamma(looks, 1 / looks, scene.shape) - 1
            return 5 * scene * scene.new_tensor(factors) * looks**0.5, (1, 1)
        case 1:
            return scene.new_tensor(rng.standard_t(rng.uniform(3, 9), scene.shape)), (1, 0)
        case 2:
            relief = torch.randn(1, 1, 3, 3, generator=torch_generator(rng)) * rng.uniform(0.1, 0.6)
            levels = F.interpolate(relief, scene.shape[1:], mode="bicubic")[0].exp()
            return white * levels, (1, math.nan)
        case 3:
            streaks = _blurred(white, log_uniform(rng, 0.4, 4), 0.2)
            return streaks / streaks.std(), (0, 0)
        case _:  # Sharpened.
            return white - rng.uniform(0.4, 1) * _blurred(white, rng.uniform(0.7, 2)), (0, 0)
