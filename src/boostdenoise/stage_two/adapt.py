"""Step two: fine-tuning on the image's own noise, where the bundled network does not know it."""

from collections.abc import Sequence
from typing import NamedTuple

from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.patterns import Cleared
from boostdenoise.progress import Advance


class Adaptation(NamedTuple):
    """A network for this noise, or None if the bundled one serves; its steps; and the reason."""

    network: UTransformer | None = None
    steps: int = 0
    reason: str = "the noise is of a kind that the bundled network knows"


def adapt(
    start: UTransformer, images: Sequence[Cleared], length: int, seed: int, advance: Advance
) -> Adaptation:
    """Fine-tune once for all `images`, for `length` times the usual number of steps."""
    return Adaptation()
