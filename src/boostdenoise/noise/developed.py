"""The noise of a developed photograph, which the camera has smoothed and compressed.

No stationary model fits it, and the photographs that `texture.py` learnt from as clean have it
too. So it is read by a rule, the one under which the bundled networks were trained.
"""

import numpy as np

from boostdenoise.noise.floor import ROUNDING, Floor

# Smoothing thins the noise out unevenly, so the very flattest blocks understate it, and it spares
# busy areas, where noise cannot be measured.
_SLACK, _ALLOWANCE = 3, 1.2
# The most that amplitude may grow into the coarsest band and the next, in each opponent channel.
# Noise levels off where texture keeps doubling. Cameras smooth chroma more widely than luminance.
_STEEPEST = np.array([(1.2, 1.6), (2.2, 3.5), (2.2, 3.5)])
_FAINT = 6 / 255  # Luminance amplitude up to which even a texture may be grain.
_NOISE_SHARES = (0.3, 0.6)  # Of the floor's power, as judged: plainly texture, and plainly noise.


def is_developed(floor: Floor) -> bool:
    """Whether fine chroma has been taken out, down to what rounding leaves."""
    if len(power := floor.power * floor.level) == 1:
        return False
    coarse, middle, _, finest = power[1:, 1:].mean(0)
    return bool(
        finest < ROUNDING**2 / 3
        and middle < 0.5 * power[0, 2]
        and 6 * finest < max(coarse, power[0, 2])
    )


def developed_power(floor: Floor, judged: np.ndarray) -> np.ndarray:
    """Relative to the floor's curve, given the power that was `judged` to be noise."""
    is_smoothed = floor.power[1:, 2].mean() < 0.2 * floor.power[0, 2]
    amplitude = np.sqrt(floor.within(_SLACK) * _ALLOWANCE**2 if is_smoothed else floor.power)
    for band in (1, 0):
        steepest = _STEEPEST[:, band].copy()
        # Chroma has little texture, and its noise is never the less correlated.
        steepest[0] = np.clip((amplitude[1:, band] / amplitude[1:, band + 1]).min(), 1, steepest[0])
        amplitude[:, band] = np.minimum(amplitude[:, band], steepest * amplitude[:, band + 1])
    power = amplitude**2
    belief = np.interp((judged / floor.power)[0, 1:4].mean(), _NOISE_SHARES, (0, 1))
    return np.asarray(power * np.clip(_FAINT**2 / (power[0, 2] * floor.level), belief, 1))
