"""An image under fine-tuning, divided into cells to train on and cells to judge the result on."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.noise.model import NoiseModel

CELL = 32
MARGIN = 8
CROP = CELL + 2 * MARGIN
_MOST_HELD_OUT = 48


def _detail(image: Tensor) -> Tensor:
    """Each cell's mean squared difference between diagonal neighbours."""
    height, width = (side // CELL * CELL for side in image.shape[-2:])
    steps = image[..., 1:height:2, 1:width:2] - image[..., :height:2, :width:2]
    return F.avg_pool2d(steps.square_(), CELL // 2).mean(1).flatten()


class CropSampler:
    """A ``(1, C, H, W)`` noisy image, its best estimate so far, and its noise.

    The estimate has absorbed some of the noise, so a network trained on it seems to predict the
    noisy image better than it does. Only on cells that training never scored is that bias absent.

    `repeats` is a map of how much the image's repetition has changed the estimate. There is most to
    learn where it is large, so crops are drawn there more often.
    """

    def __init__(
        self, noisy: Tensor, estimate: Tensor, repeats: Tensor, noise: NoiseModel, seed: int
    ) -> None:
        self.noisy, self.estimate, self.repeats, self.noise = noisy, estimate, repeats, noise
        # The power spreads the crops a little wider, which gained more on validation images.
        weights = F.avg_pool2d(repeats, CELL)[0, 0].cpu().double().numpy() ** 0.75 + 1e-30
        self._columns = weights.shape[1]
        # One cell from each run of similar detail, so that a few cells represent the image. Read
        # from the noisy image, the choice does not change with the tiling or the first stage.
        count = min(weights.size // 4, 3 + weights.size // 28, _MOST_HELD_OUT)
        rng = np.random.default_rng(seed)
        runs = np.array_split(_detail(noisy).argsort(stable=True).cpu().numpy(), count)
        self._held_out = [int(rng.choice(run)) for run in runs]
        self._trained = torch.ones_like(self.estimate[:, :1], dtype=torch.bool)
        for top, left in map(self._corner, self._held_out):
            self._trained[..., top : top + CELL, left : left + CELL] = False
        weights.flat[self._held_out] = 0
        self._cumulative = weights.cumsum() / weights.sum()

    @staticmethod
    def fits(image: Tensor) -> bool:
        """Whether the image has cells enough both to train on and to hold out."""
        height, width = image.shape[-2:]
        return min(height, width) >= CROP and (height // CELL) * (width // CELL) >= 4

    def _corner(self, cell: int) -> tuple[int, int]:
        return cell // self._columns * CELL, cell % self._columns * CELL

    def _crops(self, corners: np.ndarray, side: int, *images: Tensor) -> list[Tensor]:
        corners = corners.clip(0, (np.array(self.estimate.shape[-2:]) - side).clip(0))
        return [torch.cat([i[..., y : y + side, x : x + side] for y, x in corners]) for i in images]

    def _corners(self, count: int, side: int, rng: np.random.Generator) -> np.ndarray:
        """The corners of squares whose centres lie in cells drawn by their weight."""
        cells = [self._corner(cell) for cell in self._cumulative.searchsorted(rng.random(count))]
        return np.array(cells) + rng.integers(0, CELL + 1, (count, 2)) - side // 2

    def regions(self, count: int, side: int, rng: np.random.Generator) -> list[Tensor]:
        """Squares of the estimate and of `repeats`, cut short where the image is smaller."""
        return self._crops(self._corners(count, side, rng), side, self.estimate, self.repeats)

    def training_crops(self, count: int, rng: np.random.Generator) -> list[Tensor]:
        """Crops of the noisy image and the estimate, and the pixels that the loss may count."""
        corners = self._corners(count, CROP, rng)
        return self._crops(corners, CROP, self.noisy, self.estimate, self._trained)

    def held_out_crops(self) -> list[Tensor]:
        """Crops of the noisy image and the estimate around the held-out cells, and their mask."""
        corners = np.array([self._corner(cell) for cell in self._held_out])
        noisy, estimate, trained = self._crops(
            corners - MARGIN, CROP, self.noisy, self.estimate, self._trained
        )
        return [noisy, estimate, ~trained]
