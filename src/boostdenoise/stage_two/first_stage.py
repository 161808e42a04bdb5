"""Running a callable first stage."""

from functools import partial

from torch import Tensor

from boostdenoise.arrays.filters import mean_over_views
from boostdenoise.arrays.tiles import map_tiles
from boostdenoise.noise.learning import learn_noise
from boostdenoise.noise.model import NoiseModel
from boostdenoise.preprocessor import Preprocessor, call_frozen, check_output
from boostdenoise.progress import Advance, unwatched

_TILE = 576  # Published networks take up to several kilobytes for each pixel.


def run_first_stage(
    stage: Preprocessor,
    noisy: Tensor,
    given: float | NoiseModel | None,
    views: int = 1,
    advance: Advance = unwatched,
) -> Tensor:
    """Its result on a ``(1, C, H, W)`` image, averaged over `views` flips and rotations."""
    told = learn_noise(noisy, None, None).noise if given is None else given
    if isinstance(told, NoiseModel) and not getattr(stage, "takes_noise_model", False):
        told = told.effective_sigma(noisy)

    def denoise(tile: Tensor) -> Tensor:
        return check_output(call_frozen(stage, tile, told), tile.shape)

    averaged = partial(mean_over_views, denoise, views=range(views))
    return map_tiles(averaged, noisy, tile=_TILE, advance=advance)
