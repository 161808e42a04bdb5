"""Working through a large image together with its noise model."""

from collections.abc import Callable

from torch import Tensor

from boostdenoise.arrays.tiles import Result, map_tiles, windows
from boostdenoise.noise.model import NoiseModel
from boostdenoise.progress import Advance, unwatched


def map_noisy_tiles(
    function: Callable[..., Result],
    *images: Tensor,
    noise: NoiseModel,
    advance: Advance = unwatched,
) -> Result:
    """`map_tiles` for ``function(*tiles, noise)``, which is given each tile's own noise."""
    models = (noise.within(window, images[0].shape) for window in windows(images[0]))
    return map_tiles(lambda *tiles: function(*tiles, next(models)), *images, advance=advance)
