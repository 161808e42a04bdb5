"""Clean series made from photographs: videos, bursts, time-lapses and slices through volumes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.colour import luminance
from boostdenoise.arrays.filters import box_blur
from boostdenoise.training.corruption import log_uniform


class Footage:
    """Draws one series. Scenes are rendered at twice the size, and then binned as a sensor does."""

    def __init__(
        self, photographs: Sequence[Tensor], shape: tuple[int, int, int], rng: np.random.Generator
    ) -> None:
        self._photographs, self._rng = photographs, rng
        self._count, self._channels, self._side = shape
        axis = (torch.arange(2 * self._side) + 0.5) / 2 - self._side / 2
        self._grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"))[None]
        self._time = (torch.arange(self._count) - self._count // 2).view(-1, 1, 1, 1)

    def draw(self) -> Tensor:
        """``(count, channels, side, side)`` values in [0, 1]."""
        positions = self._camera()
        scene = self._photograph(positions)
        if self._chance(0.25):
            scene = self._sliced(scene, positions)
        for _ in range(self._rng.choice(4, p=(0.55, 0.2, 0.15, 0.1))):
            scene = self._with_object(scene)
        scene = F.avg_pool2d(scene, 2)
        for share, effect in (
            (0.25, self._with_spots),
            (0.15, self._refocused),
            (0.3, self._shimmering),
            (0.3, self._flickering),
            (0.15, self._cut),
        ):
            scene = effect(scene) if self._chance(share) else scene
        return scene.clamp(0, 1)

    def _chance(self, share: float) -> bool:
        return self._rng.random() < share

    def _normal(self, *shape: int) -> Tensor:
        return torch.from_numpy(self._rng.standard_normal(shape, dtype=np.float32))

    def _field(self, cell: float, channels: int = 1, memory: float = 0.8) -> Tensor:
        """A smooth random field that wanders from zero, by about one in each plane."""
        knots = int(self._side / cell) + 2
        steps = self._normal(self._count, channels, knots, knots)
        for previous, step in pairwise(steps):
            step.mul_((1 - memory**2) ** 0.5).add_(previous, alpha=memory)
        path = steps.cumsum(0)
        return F.interpolate(path - path[self._count // 2], 2 * self._side, mode="bicubic")

    def _moving(self, speed: float) -> Tensor:
        """Positions that drift, turn and zoom steadily."""
        drift, (zoom, turn) = self._normal(2, 1, 1), 0.3 / self._side * self._normal(2)
        turned = self._grid.flip(1) * torch.tensor([-1, 1]).view(2, 1, 1)
        return self._grid + speed * self._time * (drift + zoom * self._grid + turn * turned)

    def _camera(self) -> Tensor:
        positions = self._moving(0 if self._chance(0.25) else log_uniform(self._rng, 0.1, 4))
        if self._chance(0.2):
            positions += log_uniform(self._rng, 0.3, 10) * self._normal(self._count, 2, 1, 1)
        if self._chance(0.4):
            cell = log_uniform(self._rng, 12, 64)
            positions += cell * log_uniform(self._rng, 0.003, 0.04) * self._field(cell, 2)
        return positions

    def _photograph(self, positions: Tensor) -> Tensor:
        image = self._photographs[int(self._rng.integers(len(self._photographs)))].float()
        image = luminance(image) if len(image) > self._channels else image
        scale = log_uniform(self._rng, 0.9, 3) * 2 / torch.tensor(image.shape[:0:-1])
        grid = positions.permute(0, 2, 3, 1) * scale + 0.25 * self._normal(2)
        images = image.expand(len(grid), -1, -1, -1)
        scene = F.grid_sample(images, grid, "bicubic", "reflection", align_corners=False)
        return scene.expand(-1, self._channels, -1, -1)

    def _sliced(self, scene: Tensor, positions: Tensor) -> Tensor:
        """Structures that swell, shrink and give way to others, as from one slice to the next."""
        thickness, cell = log_uniform(self._rng, 0.15, 1.2), log_uniform(self._rng, 5, 24)
        for _ in range(2):
            knots = int(self._side / cell) + 2
            layout = F.interpolate(self._normal(1, 1, knots, knots), 2 * self._side, mode="bicubic")
            depth = layout - 0.5 + 0.35 * thickness * self._field(cell)
            other = self._photograph(positions + thickness * self._field(cell, 2, memory=0.6))
            scene = scene.lerp(other, (depth * log_uniform(self._rng, 2, 12)).sigmoid())
        return scene

    def _with_object(self, scene: Tensor) -> Tensor:
        speed = log_uniform(self._rng, 0.3, 8)
        positions = self._moving(speed) + self._side / 4 * self._normal(2, 1, 1)
        positions += min(speed, 3) * self._rng.uniform(0, 0.4) * self._field(24, 2)
        across, down = (
            p / (self._side * log_uniform(self._rng, 0.05, 0.45)) for p in positions.split(1, 1)
        )
        outline = 1 + 0.2 * (int(self._rng.integers(2, 7)) * torch.atan2(down, across)).sin()
        cover = (1 - torch.hypot(across, down) * outline) * log_uniform(self._rng, 8, 60)
        return scene.lerp(self._photograph(positions), cover.sigmoid())

    def _with_spots(self, scene: Tensor) -> Tensor:
        """Particles that wander, and spots that light up in one plane or a few."""
        scene, grid = scene * self._rng.uniform(0.15, 0.9), F.avg_pool2d(self._grid, 2)
        speed, size = log_uniform(self._rng, 0.3, 4), log_uniform(self._rng, 0.9, 4)
        for _ in range(self._rng.integers(3, 30)):
            path = speed * self._normal(self._count, 2, 1, 1).cumsum(0)
            offset = grid - path - self._side / 3 * self._normal(2, 1, 1)
            exponent = offset.square().sum(1, keepdim=True) / size**2
            if self._chance(0.4):
                moment = int(self._rng.integers(self._count)) - self._count // 2
                exponent += ((self._time - moment) / log_uniform(self._rng, 0.2, 2)).square()
            colour = log_uniform(self._rng, 0.1, 0.7) * (1 + 0.3 * self._normal(self._channels))
            scene = scene + colour.view(-1, 1, 1) * (-exponent.clamp_max(40) / 2).exp()
        return scene

    def _refocused(self, scene: Tensor) -> Tensor:
        blurred = box_blur(box_blur(scene, 1), int(self._rng.integers(2)))
        defocus = self._rng.normal() + self._rng.uniform(0.2, 1) * self._field(48)
        return blurred.lerp(scene, F.avg_pool2d(-defocus.square(), 2).exp())

    def _shimmering(self, scene: Tensor) -> Tensor:
        """Faint detail that no two planes share, as from compression or from speckle."""
        detail = box_blur(self._normal(self._count, 1, self._side, self._side), 1)
        contrast = box_blur((scene - box_blur(scene, 2)).abs(), 2) + 0.02
        return scene + log_uniform(self._rng, 0.15, 1.5) * contrast * detail

    def _flickering(self, scene: Tensor) -> Tensor:
        """Light that changes as a whole, and from place to place."""
        strength = log_uniform(self._rng, 0.01, 0.2)
        local = F.avg_pool2d(self._field(log_uniform(self._rng, 12, 96), memory=0), 2)
        gain = self._normal(self._count, 1, 1, 1) + self._rng.uniform(0, 0.5) * local - 1
        return scene * (strength * gain).exp()

    def _cut(self, scene: Tensor) -> Tensor:
        """Other scenes in some of the planes, or in all."""
        share = self._rng.choice([0.3, 1])
        return torch.stack(
            [
                F.avg_pool2d(self._photograph(self._grid), 2)[0] if self._chance(share) else plane
                for plane in scene
            ]
        )
