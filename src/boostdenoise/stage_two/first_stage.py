"""Running a callable first stage."""

from functools import partial

from torch import Tensor

from boostdenoise.arrays.filters import orient, unorient
from boostdenoise.arrays.tiles import map_tiles
from boostdenoise.errors import warn
from boostdenoise.noise.learning import learn_noise
from boostdenoise.noise.model import NoiseModel
from boostdenoise.preprocessor import Preprocessor, call_frozen, check_output
from boostdenoise.progress import Advance, part, unwatched
from boostdenoise.stage_two.planes import Plane, Settings

TILE = 576  # Published networks take up to several kilobytes for each pixel.
_ROUNDING = 0.5 / 255


def with_first_stage(plane: Plane, settings: Settings, advance: Advance) -> Plane:
    """The plane with a callable first stage's result, averaged over the effort's orientations.

    A result that the caller gave counts as the upright one.
    """
    stage, views = settings.first_stage, settings.effort.first_stage_views
    if stage is None or not plane.is_wanted:
        return plane
    run = partial(_run, stage, _told(stage, plane))
    upright = run(plane.noisy, range(1), part(advance, 1 / views))
    if plane.first is not None and not _is_same(plane.first, upright, plane.noisy):
        warn(
            "preprocessor does not give preprocessed on this image, so it is not used: "
            "preprocessed is refined as it is. Check that both had the same sigma and data_range."
        )
        return plane
    first = upright if plane.first is None else plane.first
    if views > 1:
        turned = run(plane.noisy, range(1, views), part(advance, 1 - 1 / views))
        first = turned.lerp_(first, 1 / views)
    return plane._replace(first=first, rerun=partial(run, views=range(views)))


def _told(stage: Preprocessor, plane: Plane) -> float | NoiseModel:
    """The noise in the form that the stage declares it takes. A map would not follow the tiles."""
    noise = learn_noise(plane.noisy, None, None).noise if plane.given is None else plane.given
    if isinstance(noise, NoiseModel) and (
        noise.levels or not getattr(stage, "takes_noise_model", False)
    ):
        return noise.effective_sigma(plane.noisy)
    return noise


def _run(
    stage: Preprocessor,
    told: float | NoiseModel,
    noisy: Tensor,
    views: range,
    advance: Advance = unwatched,
) -> Tensor:
    def denoise(tile: Tensor) -> Tensor:
        total = tile.new_zeros(tile.shape)
        for view in views:
            turned = orient(tile, view)
            total += unorient(check_output(call_frozen(stage, turned, told), turned.shape), view)
        return total / len(views)

    return map_tiles(denoise, noisy, tile=TILE, advance=advance)


def _is_same(given: Tensor, result: Tensor, noisy: Tensor) -> bool:
    """Whether two results differ by no more than saving one, or its tiling, would explain."""
    apart, removed = (float((given - other).abs_().median()) for other in (result, noisy))
    return apart <= 0.02 * removed + _ROUNDING
