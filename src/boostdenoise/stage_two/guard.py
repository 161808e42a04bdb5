"""How much of the correction that fine-tuning proposes will lower the true error.

With noisy image y, estimate x and correction d(y), Stein's lemma gives the best step on d without
the clean image: (<d, y - x> - div d) / |d|^2, where the divergence is weighted by the noise's
covariance. That form fails when the noise level is off. So a multiple of the removed noise r(y) is
first added to d to cancel its divergence, and the level drops out. For correlated noise this is
done in each band, so that the spectrum drops out too.

The divergence of x cannot be probed, since the first stage is only an array. So the numerator is
measured with the correction of the untuned network's output. The two corrections differ by a part
of x's own departure from that output, along which it has already gone as far as pays.
"""

import math

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.devices import full_precision
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import unit_noise
from boostdenoise.stage_two.corrector import Corrector
from boostdenoise.stage_two.crops import CropSampler

# Of the noise. A probe large enough for bfloat16 would make the networks see more noise than there
# is, which biases the step upwards; so the guard runs in full precision.
_PROBE = 0.02
# Where the best step lay on validation images, without and with fine-tuning in full on the image
# itself. A measurement is drawn there by its uncertainty.
_USUAL_STEPS, _USUAL_SPREAD = (0.05, 0.75), 0.2
_EVIDENCE = 1.3  # Standard errors by which the step must then exceed zero.
_LONGEST_STEP = 1.0


def _bands(image: Tensor, noise: NoiseModel) -> list[Tensor]:
    """Parts of the image that sum to it, whose noise levels may be off by different factors."""
    if noise.is_white:
        return [image]
    middle = box_blur(image, 1)
    coarse = box_blur(middle, 2)
    return [image - middle, middle - coarse, coarse]


def _output_and_response(both: Tensor) -> tuple[Tensor, Tensor]:
    """From outputs without and with the probe, the first and its derivative along the probe."""
    output, probed = both.chunk(2)
    return output, (probed - output) / _PROBE


def unclipped(estimate: Tensor, noise: NoiseModel) -> Tensor:
    """Near one where clipping is too far away to bias the noisy image, as the lemma requires."""
    distance = torch.minimum(estimate - noise.clip[0], noise.clip[1] - estimate)
    return (distance / noise.variance_at(estimate).sqrt().clamp_min(1e-9) - 1).clamp(0, 1)


def _dot(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum())


class Guard:
    """Measures a corrector on the cells that a sampler holds out of training."""

    def __init__(self, start: UTransformer, sampler: CropSampler, seed: int) -> None:
        self._noise = noise = sampler.noise
        self._noisy, self._estimate, held_out = sampler.held_out_crops()
        self._deviation = noise.variance_at(self._estimate).sqrt()
        self._mask = held_out * unclipped(self._estimate, noise)
        generator = torch.Generator().manual_seed(seed + 1)
        self._probe = self._deviation * unit_noise(self._noisy, noise, generator)
        self._both = torch.cat([self._noisy, self._noisy + _PROBE * self._probe])
        with full_precision(held_out.device):
            self._both_plain = start(self._both, noise)

    def step(self, corrector: Corrector, share: float) -> float:
        """How far to follow a corrector that had that `share` of a full fine-tuning here."""
        noise, mask = self._noise, self._mask
        with full_precision(mask.device):
            outputs, corrected = corrector(
                torch.cat([self._both_plain, self._estimate]),
                torch.cat([self._both, self._noisy]),
                noise,
                share,
            ).split(len(self._both))
        proposed = (corrected - self._estimate) * mask
        if not (energy := _dot(proposed, proposed)) > 0:
            return 0.0
        d, d_response = (t * mask for t in self._without_divergence(outputs - self._both_plain))
        # The step is uncertain through the image's own noise, and through the probe's.
        own, probed = (t * self._deviation * noise.coarse_amplitude for t in (d, d_response))
        variance = (_dot(own, own) + 2 * _dot(probed, probed)) / energy**2
        measured = _dot(d, self._noisy - self._estimate) / energy
        trust = _USUAL_SPREAD**2 / (_USUAL_SPREAD**2 + variance)
        usual = float(np.interp(math.sqrt(share), (0, 1), _USUAL_STEPS))
        step = usual + trust * (measured - usual)
        return min(step, _LONGEST_STEP) if step > _EVIDENCE * math.sqrt(trust * variance) else 0.0

    def _without_divergence(self, both: Tensor) -> tuple[Tensor, Tensor]:
        """A correction and its response, less enough of each band of the removed noise."""
        removed = _bands(self._both - self._both_plain, self._noise)
        probes, responses = (
            torch.stack(bands).flatten(1).cpu().double()
            for bands in (
                [band * self._mask for band in _bands(self._probe, self._noise)],
                [_output_and_response(t)[1] for t in (both, *removed)],
            )
        )
        divergences = probes @ responses.T
        leaks = (divergences[:, 1:].pinverse(1e-4) @ divergences[:, 0]).tolist()
        for leak, band in zip(leaks, removed, strict=True):
            both = both.sub(band, alpha=leak)
        return _output_and_response(both)
