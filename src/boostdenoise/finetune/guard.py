"""Step four: how much of the correction that fine-tuning proposes will lower the true error.

With noisy image y, estimate x and correction d(y), Stein's lemma gives the best step on d without
the clean image: (<d, y - x> - div d) / |d|^2, where the divergence is weighted by the noise's
covariance. That form fails when the noise level is off. So a multiple of the removed noise r(y) is
first added to d to cancel its divergence, and the level drops out. For correlated noise this is
done in each band, so that the spectrum drops out too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from boostdenoise.devices import full_precision
from boostdenoise.finetune.subject import Subject
from boostdenoise.images.filters import box_blur
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import unit_noise

Denoiser = Callable[[Tensor, NoiseModel], Tensor]

# Of the noise. A probe large enough for bfloat16 would make the networks see more noise than there
# is, which biases the step upwards; so the guard runs in full precision.
_PROBE = 0.02
# Where the best step lay on validation images, without and with fine-tuning in full on the image
# itself. A measurement is drawn there by its uncertainty.
_USUAL_STEPS, _USUAL_SPREAD = (0.03, 0.33), 0.14
_EVIDENCE = 1.3  # Standard errors by which the step must then exceed zero.
_LONGEST_STEP = 1.0


@dataclass(frozen=True)
class Verdict:
    """The step along d, less `leaks` times each band of r and `overlap` times x's own change."""

    step: float = 0.0
    leaks: tuple[float, ...] = ()
    overlap: float = 0.0

    def correction(
        self, noisy: Tensor, estimate: Tensor, plain: Tensor, tuned: Tensor, noise: NoiseModel
    ) -> Tensor:
        """What to add to the estimate, given the untuned and the tuned network's outputs."""
        direction = _cancelled(tuned - plain, noisy - plain, self.leaks, noise)
        direction = direction.sub(estimate - plain, alpha=self.overlap)
        return self.step * direction * _unclipped(plain, noise)


def _bands(image: Tensor, noise: NoiseModel) -> list[Tensor]:
    """Parts of the image that sum to it, whose noise levels may be off by different factors."""
    if noise.spectrum is None:
        return [image]
    middle = box_blur(image, 1)
    coarse = box_blur(middle, 2)
    return [image - middle, middle - coarse, coarse]


def _cancelled(d: Tensor, r: Tensor, leaks: tuple[float, ...], noise: NoiseModel) -> Tensor:
    for leak, band in zip(leaks, _bands(r, noise), strict=False):
        d = d.sub(band, alpha=leak)
    return d


def _unclipped(estimate: Tensor, noise: NoiseModel) -> Tensor:
    """Near one where clipping is too far away to bias the noisy image, as the lemma requires."""
    distance = torch.minimum(estimate - noise.clip[0], noise.clip[1] - estimate)
    return (distance / noise.variance_at(estimate).sqrt().clamp_min(1e-9) - 1).clamp(0, 1)


def _dot(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum())


class Guard:
    """Measures networks on the cells that a subject holds out of training."""

    def __init__(self, start: Denoiser, subject: Subject, seed: int) -> None:
        self._subject, noise = subject, subject.noise
        self._noisy, self._estimate, held_out = subject.held_out_crops()
        self._deviation = noise.variance_at(self._estimate).sqrt()
        self._mask = held_out * _unclipped(self._estimate, noise)
        generator = torch.Generator().manual_seed(seed + 1)
        self._probe = self._deviation * unit_noise(self._noisy, noise, generator)
        self._plain, self._plain_response = self._run(start)
        self._change = (self._estimate - self._plain) * self._mask

    def _run(self, network: Denoiser) -> tuple[Tensor, Tensor]:
        """The network's output, and its derivative along the probe."""
        with full_precision(self._noisy.device):
            both = torch.cat([self._noisy, self._noisy + _PROBE * self._probe])
            output, probed = network(both, self._subject.noise).chunk(2)
        return output, (probed - output) / _PROBE

    def headroom(self, first: Tensor) -> float:
        """The share of the untuned network's squared error that the estimate has removed.

        That is what fine-tuning has to learn from, and it is large where structure repeats. It does
        not count where the estimate merely followed a superior `first` stage.
        """
        subject, probe = self._subject, self._probe * self._mask
        # A good denoiser's squared error is about the noise that it lets through.
        error = max(_dot(probe, self._plain_response), 0.005 * _dot(probe, self._probe), 1e-30)
        distance = min(float(torch.dist(subject.estimate, x)) for x in (subject.plain, first))
        return distance**2 / first.numel() * float(self._mask.sum()) / error

    def judge(self, tuned: Denoiser, share: float = 0.0) -> Verdict:
        """Weigh the correction of `tuned`, which had that `share` of a full fine-tuning here."""
        noise, mask = self._subject.noise, self._mask
        output, response = self._run(tuned)
        d, d_response = output - self._plain, response - self._plain_response
        r, r_response = self._noisy - self._plain, self._probe - self._plain_response
        probes, removed = (
            torch.stack(_bands(t, noise)).flatten(1).cpu().double()
            for t in (self._probe, r_response)
        )
        probes *= mask.flatten().cpu()
        divergences = probes @ d_response.flatten().cpu().double()
        leaks = tuple(((probes @ removed.T).pinverse(1e-4) @ divergences).tolist())
        direction = _cancelled(d, r, leaks, noise) * mask
        # The tuned network repeats some of what the estimate already has. Going further that way
        # gains nothing, since the block chose how far to go, so it only lengthens the direction.
        overlap = _dot(direction, self._change) / (_dot(self._change, self._change) + 1e-30)
        novel = direction - overlap * self._change
        if not (energy := _dot(novel, novel)) > 0:
            return Verdict()
        # The step is uncertain through the image's own noise, and through the probe's.
        deviation = self._deviation * noise.coarse_amplitude
        own, probed = (
            direction * deviation,
            _cancelled(d_response, r_response, leaks, noise) * mask * deviation,
        )
        variance = (_dot(own, own) + 2 * _dot(probed, probed)) / energy**2
        measured = _dot(direction, self._noisy - self._estimate) / energy
        trust = _USUAL_SPREAD**2 / (_USUAL_SPREAD**2 + variance)
        usual = float(np.interp(math.sqrt(share), (0, 1), _USUAL_STEPS))
        step = usual + trust * (measured - usual)
        if not step > _EVIDENCE * math.sqrt(trust * variance):
            return Verdict()
        return Verdict(min(step, _LONGEST_STEP), leaks, overlap)
