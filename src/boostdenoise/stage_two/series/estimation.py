"""Step three for a series: each plane is estimated from the mean of its aligned neighbours."""

from collections.abc import Sequence

from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.patterns import Cleared
from boostdenoise.progress import Advance, part
from boostdenoise.stage_two.effort import Effort
from boostdenoise.stage_two.estimate import Estimate, estimate
from boostdenoise.stage_two.series.fixed_pattern import without_fixed_pattern
from boostdenoise.stage_two.series.pooling import Member, pool


def estimate_series(
    adapted: UTransformer | None,
    images: Sequence[Cleared],
    wanted: Sequence[int],
    effort: Effort,
    advance: Advance,
) -> tuple[list[Cleared], list[Estimate]]:
    """Each wanted plane with the noise that its neighbours leave in it, and its estimate.

    The `plain` estimate is still that of the plane alone, as it stands for the bundled first stage.
    """

    def alone(image: Cleared, share: float) -> Member:
        return Member(image, estimate(adapted, image, advance=part(advance, share)).plain)

    singles = [alone(image, 0.15 / len(images)) for image in images]
    members = [  # A plane that has lost a fixed pattern is estimated anew.
        member._replace(image=image) if image.noisy is member.image.noisy else alone(image, 0)
        for member, image in zip(singles, without_fixed_pattern(singles), strict=True)
    ]
    pooled, estimates, each = [], [], part(advance, 0.85 / len(wanted))
    for index in wanted:
        pooled.append(pool(members, index))
        ours = estimate(adapted, pooled[-1], effort, each, keeps_plain=False)
        estimates.append(ours._replace(plain=singles[index].single))
    return pooled, estimates
