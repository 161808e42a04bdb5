"""Scoring first stages, with and without stage two, on a folder of images or stacks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from boostdenoise.errors import InputError
from boostdenoise.evaluation.metrics import psnr, ssim
from boostdenoise.files.datasets import Sample
from boostdenoise.pipeline import boost
from boostdenoise.preprocessor import Preprocessor


@dataclass(frozen=True)
class Score:
    """One first stage on one image or stack. `sigma` is out of 255, or None for its own noise."""

    first_stage: str
    sigma: float | None
    image: str
    first_psnr: float
    psnr: float
    first_ssim: float
    ssim: float
    seconds: float

    @property
    def gain(self) -> float:
        return self.psnr - self.first_psnr


def score(
    samples: Iterable[Sample],
    first_stages: Mapping[str, Preprocessor],
    sigmas: Sequence[float],
    blind: bool = False,
    **options: Any,
) -> Iterator[Score]:
    """Score each combination. Pairs keep their own noise, which is always estimated."""
    for sample in samples:
        if min(sample.clean.shape[-3:-1]) < 11:
            raise InputError(f"{sample.name} is too small for SSIM, which needs 11 pixels a side.")
        for sigma in sigmas if sample.noisy is None else [None]:
            noisy = sample.noisy if sigma is None else sample.with_white_noise(sigma / 255)
            told = None if blind or sigma is None else sigma / 255
            for name, stage in first_stages.items():
                refined, report = boost(
                    noisy,
                    stage,
                    told,
                    data_range=1,
                    channel_axis=-1,
                    full_output=True,
                    progress=False,
                    **options,
                )
                stages = (report.preprocessed, refined)
                first_psnr, last_psnr = (
                    psnr(sample.clean, image, sample.levels) for image in stages
                )
                first_ssim, last_ssim = (
                    ssim(sample.clean, image, sample.levels) for image in stages
                )
                yield Score(
                    name,
                    sigma,
                    sample.name,
                    first_psnr,
                    last_psnr,
                    first_ssim,
                    last_ssim,
                    report.seconds,
                )
