"""Fitting variance against brightness to measurements that texture can only inflate."""

from dataclasses import dataclass, replace

import numpy as np

_MOST_POINTS = 600
# How much better, in mean log-likelihood, each further parameter must explain the measurements.
_PARAMETER_COST = 0.07


@dataclass(frozen=True)
class Curve:
    """``level * (t + toe)**power * exp(-roll_off * t)``, for `t` from 0 at `dark` to 1 at `bright`.

    A power of 1 is photon and read noise, and 2 is speckle. The exponential is the compression of
    highlights by a tone curve. An infinite toe leaves the power out.
    """

    dark: float
    bright: float
    toe: float = np.inf
    roll_off: float = 0.0
    power: int = 1
    level: np.ndarray | float = 1.0

    @property
    def is_constant(self) -> bool:
        return self.toe == np.inf and self.roll_off == 0

    @property
    def falls_abruptly(self) -> bool:
        """Whether the variance halves as brightness rises by only a few deviations."""
        at_dark, at_bright = self(np.array([[self.dark], [self.bright]])).mean(1)
        deviations = (self.bright - self.dark) / np.sqrt(at_bright)
        return bool(np.log2(at_dark / at_bright) > max(deviations / 4, 0.5))

    def __call__(self, brightness: np.ndarray) -> np.ndarray:
        """The variance for brightnesses whose last axis is the channel."""
        t = np.maximum((brightness - self.dark) / (self.bright - self.dark), 0)
        return np.asarray(
            self.level
            * (1 + t / self.toe) ** self.power
            * np.exp(-self.roll_off * np.minimum(t, 1))
        )


def fit_curve(brightness: np.ndarray, variance: np.ndarray, doubt: np.ndarray) -> Curve:
    """The simplest curve that explains the ``(points, channels)`` measurements.

    `doubt` is each point's standard error in log variance. Channels share a shape, not a level.
    """
    dark, bright = float(brightness.min()), float(brightness.max())
    thin = slice(None, None, len(variance) // _MOST_POINTS + 1)
    brightness, measured, doubt = brightness[thin], np.log(variance[thin]), doubt[thin, None]
    bright = max(bright, dark + float(np.sqrt(np.median(variance))))
    shapes = [
        Curve(dark, bright, toe, roll_off)
        for roll_off in (0, 0.5, 1, 1.5, 2, 3, 4)
        for toe in (np.inf, *np.geomspace(0.002, 4, 20 if roll_off == 0 else 8))
    ]
    shapes += [Curve(dark, bright, toe, power=2) for toe in np.geomspace(0.004, 1, 20)]
    residual = measured - np.log([shape(brightness) for shape in shapes], dtype=np.float32)
    level = np.median(residual, axis=1, keepdims=True)
    for _ in range(4):
        error = (residual - level) / doubt
        # Student's t, with the heavier tail on the side where texture pushes measurements.
        freedom = np.where(error > 0, np.float32(2), np.float32(5))
        weight = 1 / (doubt**2 * (1 + error**2 / freedom))
        level = (weight * residual).sum(1, keepdims=True) / weight.sum(1, keepdims=True)
    misfit = (freedom / 2 * np.log1p(error**2 / freedom)).mean((1, 2))
    parameters = np.array([(s.toe < np.inf) * s.power + (s.roll_off > 0) for s in shapes])
    best = int(
        np.argmin(misfit + parameters * (_PARAMETER_COST + 0.1 * misfit.min() + 20 / len(measured)))
    )
    return replace(shapes[best], level=np.exp(level[best, 0]))
