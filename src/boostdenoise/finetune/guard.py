"""Step four: how much of the correction that fine-tuning proposes will lower the true error.

With noisy image y, estimate x and correction d(y), Stein's lemma gives the best step on d without
the clean image: (<d, y - x> - div d) / |d|^2, where the divergence is weighted by the noise's
covariance. That form fails when the noise level is off. So a multiple of the removed noise r(y) is
first added to d to cancel its divergence, and the level drops out.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from boostdenoise.devices import full_precision
from boostdenoise.finetune.subject import Subject
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import unit_noise

# Of the noise. A probe large enough for bfloat16 would make the networks see more noise than there
# is, which biases the step upwards; so the guard runs in full precision.
_PROBE = 0.02
_LONGEST_STEP = 1.0
_EVIDENCE = 1.5  # Standard errors by which a step must exceed zero; surer ones are shrunk less.


@dataclass(frozen=True)
class Verdict:
    """The step along ``d - leak * r``, and the share of the squared error that it should remove."""

    step: float = 0.0
    leak: float = 0.0
    gain: float = 0.0

    def correction(self, noisy: Tensor, plain: Tensor, tuned: Tensor, noise: NoiseModel) -> Tensor:
        """What to add to the estimate, given the untuned and the tuned network's outputs."""
        return self.step * (tuned - plain - self.leak * (noisy - plain)) * _unclipped(plain, noise)


def _unclipped(estimate: Tensor, noise: NoiseModel) -> Tensor:
    """Near one where clipping is too far away to bias the noisy image, as the lemma requires."""
    distance = torch.minimum(estimate - noise.clip[0], noise.clip[1] - estimate)
    return (distance / noise.variance_at(estimate).sqrt().clamp_min(1e-9) - 1).clamp(0, 1)


def judge(start: UTransformer, tuned: UTransformer, subject: Subject, seed: int) -> Verdict:
    """Weigh the correction on the cells that were held out of training."""
    noise = subject.noise
    noisy, estimate, held_out = subject.held_out_crops()
    deviation, mask = noise.variance_at(estimate).sqrt(), held_out * _unclipped(estimate, noise)

    def propose(image: Tensor) -> Tensor:
        with full_precision(image.device):
            plain = start(image, noise)
            return torch.stack([tuned(image, noise) - plain, image - plain]) * mask

    probe = deviation * unit_noise(noisy, noise, torch.Generator().manual_seed(seed + 1))
    proposal = propose(noisy)
    response = (propose(noisy + _PROBE * probe) - proposal) / _PROBE
    divergence, r_divergence = (_dot(change, probe) for change in response)
    if not r_divergence > 0:
        return Verdict()
    leak = divergence / r_divergence
    direction, direction_response = (d - leak * r for d, r in (proposal, response))
    if not (energy := _dot(direction, direction)) > 0:
        return Verdict()
    # The step is uncertain through the image's own noise, and through the probe's.
    own, probed = direction * deviation, direction_response * deviation
    standard_error = math.sqrt(_dot(own, own) + 2 * _dot(probed, probed)) / energy
    best = _dot(direction, noisy - estimate) / energy
    if best < _EVIDENCE * standard_error:
        return Verdict()
    step = min(best - (_EVIDENCE * standard_error) ** 2 / best, _LONGEST_STEP)
    # A good denoiser's squared error is about the noise that it lets through.
    squared_error = max(_dot(probe * mask, probe) - r_divergence, 0.005 * r_divergence)
    return Verdict(step, leak, step * (2 * best - step) * energy / squared_error)


def _dot(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum())
