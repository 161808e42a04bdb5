"""Fitting variance against brightness to measurements that texture can only inflate."""

from dataclasses import dataclass, replace

import numpy as np

_MOST_POINTS = 600  # Over all channels.
# How much better, in mean log-likelihood, each further parameter must explain the measurements.
_PARAMETER_COST = 0.07
_SHAPES = np.array(  # The toes, roll-offs and powers to choose from.
    [
        (toe, roll_off, 1)
        for roll_off in (0, 0.5, 1, 1.5, 2, 3, 4)
        for toe in (np.inf, *np.geomspace(0.002, 4, 20 if roll_off == 0 else 8))
    ]
    + [(toe, 0, 2) for toe in np.geomspace(0.004, 1, 20)]
)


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
    power: float = 1
    level: np.ndarray | float = 1.0

    @property
    def is_constant(self) -> bool:
        return self.toe == np.inf and self.roll_off == 0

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
    bright = max(bright, dark + float(np.sqrt(np.median(variance))))
    thin = slice(None, None, variance.size // _MOST_POINTS + 1)
    t = (brightness[thin].T - dark) / (bright - dark)
    toe, roll_off, power = _SHAPES.T[..., None, None].astype(np.float32)
    residual = np.log(variance[thin].T) - power * np.log1p(t / toe) + roll_off * t
    residual, doubt = (np.ascontiguousarray(x, np.float32) for x in (residual, doubt[thin]))
    level = np.sort(residual)[..., len(doubt) // 2, None]
    for _ in range(4):
        error = (residual - level) / doubt
        # Student's t, with the heavier tail on the side where texture pushes measurements.
        freedom = np.float32(5) - np.float32(3) * (error > 0)
        weight = 1 / (doubt**2 * (1 + error**2 / freedom))
        level = (weight * residual).sum(2, keepdims=True) / weight.sum(2, keepdims=True)
    misfit = (freedom / 2 * np.log1p(error**2 / freedom)).mean((1, 2))
    parameters = ((toe < np.inf) * power + (roll_off > 0)).ravel()
    cost = _PARAMETER_COST + 0.1 * misfit.min() + 20 / len(variance)
    best = np.argmin(misfit + parameters * cost)
    return replace(Curve(dark, bright, *_SHAPES[best]), level=np.exp(level[best, :, 0]))
