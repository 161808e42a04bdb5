"""The objective of the refiner's starting weights."""

from torch import Tensor, nn

from boostdenoise.networks.refiner import Evidence, Refiner
from boostdenoise.training.first_stage import relative_error, root_loss


class SecondStageObjective(nn.Module):
    """The refiner's error, with a penalty where it exceeds the first stage's."""

    def __init__(self, network: Refiner) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        clean: Tensor,
        channels: Tensor,
        first: Tensor,
        is_favoured: Tensor,
        summary: Tensor,
        *fields: Tensor,
    ) -> Tensor:
        evidence = Evidence(*fields)
        refined = self.network(evidence, first, summary)
        error, first_error, change = (
            relative_error(image, reference, evidence.level, channels)
            for image, reference in ((refined, clean), (first, clean), (refined, first))
        )
        # As a ratio, so that harm counts on flat crops too, where all errors are small.
        harm = ((error + 2e-4) / (first_error + 2e-4)).log().relu()
        # A favoured first stage betrays the noise that it was spared, which no real one does. So
        # staying close to it counts for as much as exploiting that.
        return root_loss(error.lerp(change, 0.5 * is_favoured)) + 0.03 * (4 * harm).log1p().mean()
