"""How much work stage two does."""

from dataclasses import dataclass
from typing import Literal

from boostdenoise.errors import InputError
from boostdenoise.stage_two.nonlocal_ridge import Search

EffortName = Literal["fast", "balanced", "best"]


@dataclass(frozen=True)
class Effort:
    """The settings behind an `effort` argument.

    Attributes
    ----------
    views
        Orientations over which the extension is averaged. With none, it does not run.
    searches
        The rounds of looking for similar patches, each of which starts from the last one's result.
    tuning
        The length of fine-tuning, as a multiple of the usual one.
    least_repetition
        From 0 to 1, how repetitive an image is taken to be at least, which makes fine-tuning run.
    first_stage_views
        Orientations over which a callable first stage is averaged.
    """

    views: int = 0
    searches: tuple[Search, ...] = ()
    tuning: int = 0
    least_repetition: float = 0.0
    first_stage_views: int = 1


EFFORTS: dict[EffortName, Effort] = {
    "fast": Effort(),
    "balanced": Effort(1, (Search(20, 16, 4, 4), Search(44, 48, 8, 8)), tuning=1),
    "best": Effort(
        8,
        (Search(44, 32, 2, 4), Search(60, 56, 4, 6), Search(72, 72, 6, 10)),
        tuning=4,
        least_repetition=0.4,
        first_stage_views=8,
    ),
}


def effort_named(name: EffortName) -> Effort:
    """The settings for "fast", "balanced" or "best"."""
    if not isinstance(name, str) or name not in EFFORTS:
        raise InputError(f"effort is one of {', '.join(map(repr, EFFORTS))}, not {name!r}.")
    return EFFORTS[name]
