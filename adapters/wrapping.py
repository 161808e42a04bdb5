"""Turning any module or function into a `Preprocessor`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.filters import mirror_to, pad_to_multiple
from boostdenoise.errors import InputError
from boostdenoise.preprocessor import Preprocessor, Sigma, call_frozen, check_output, per_image


@dataclass(frozen=True)
class Wrapped:
    """A denoiser together with what it expects. `wrap` documents the fields."""

    denoiser: Callable[..., Any]
    value_range: tuple[float, float]
    sigma: Literal["argument", "channel"] | None
    sigma_scale: float
    channels: int | None
    multiple: int
    minimum: int
    predicts_noise: bool
    numpy: bool

    def __call__(self, noisy: Tensor, sigma: Sigma) -> Tensor:
        levels = zip(noisy.split(1), per_image(sigma, len(noisy)), strict=True)
        return torch.cat([self._match_channels(image, level) for image, level in levels])

    def _match_channels(self, image: Tensor, sigma: float) -> Tensor:
        if self.channels in (None, image.shape[1]):
            return self._denoise(image, sigma)
        if self.channels == 3 and image.shape[1] == 1:
            # Three copies of one noise add up in luminance, where independent ones would not.
            return self._denoise(image.expand(-1, 3, -1, -1), sigma * 3**0.5).mean(1, keepdim=True)
        return torch.cat([self._match_channels(plane, sigma) for plane in image.split(1, 1)], 1)

    def _denoise(self, image: Tensor, sigma: float) -> Tensor:
        low, high = self.value_range
        scaled = mirror_to(image, self.minimum, self.minimum) * (high - low) + low
        given = scaled = pad_to_multiple(scaled, self.multiple)
        sigma *= self.sigma_scale
        if self.sigma == "channel":
            given = torch.cat([scaled, torch.full_like(scaled[:, :1], sigma)], 1)
        denoiser = self._through_numpy if self.numpy else self.denoiser
        result = call_frozen(denoiser, given, *([sigma] if self.sigma == "argument" else []))
        result = check_output(result, scaled.shape)
        result = scaled - result if self.predicts_noise else result
        return (result[..., : image.shape[-2], : image.shape[-1]] - low) / (high - low)

    def _through_numpy(self, image: Tensor, *arguments: float) -> Tensor:
        array = image[0].permute(1, 2, 0).squeeze(-1).float().contiguous().cpu().numpy()
        result = np.atleast_3d(np.array(self.denoiser(array, *arguments), dtype=np.float32))
        return torch.from_numpy(result).movedim(-1, 0)[None]


def wrap(
    denoiser: Callable[..., Any],
    *,
    value_range: tuple[float, float] = (0.0, 1.0),
    sigma: Literal["argument", "channel"] | None = None,
    sigma_scale: float | None = None,
    channels: int | None = None,
    multiple: int = 1,
    minimum: int = 1,
    predicts_noise: bool = False,
    numpy: bool = False,
) -> Preprocessor:
    """Make a `Preprocessor` of any module or function, by saying what it expects.

    A module runs in evaluation mode, on its own device and in its own dtype, and is left as found.

    Parameters
    ----------
    denoiser
        Called with one image at a time.
    value_range
        The values of black and white.
    sigma
        How it takes the noise level: not at all, as a second ``"argument"``, or as a constant last
        ``"channel"`` of the image.
    sigma_scale
        What a deviation of the whole range is in its units, such as 255. By default the width of
        `value_range`.
    channels
        1 or 3, if it takes only grey or only RGB. The other kind is then converted for it.
    multiple, minimum
        Sides are padded to a multiple of the one, and to at least the other.
    predicts_noise
        Whether it returns the noise rather than the image.
    numpy
        Whether it takes ``HW`` or ``HWC`` arrays rather than ``NCHW`` tensors.

    Examples
    --------
    >>> import torch, boostdenoise as bd
    >>> from skimage.restoration import denoise_tv_chambolle
    >>> tv = bd.adapters.wrap(denoise_tv_chambolle, sigma="argument", channels=1, numpy=True)
    >>> tv(torch.rand(2, 3, 8, 8), 0.1).shape
    torch.Size([2, 3, 8, 8])
    """
    if not callable(denoiser):
        raise InputError(f"wrap needs a module or a function, not a {type(denoiser).__name__}.")
    if sigma not in (None, "argument", "channel"):
        raise InputError(
            "wrap's sigma says how the level is passed: 'argument', 'channel' or None."
        )
    try:
        low, high = value_range
        is_valid = channels in (None, 1, 3) and min(multiple, minimum) >= 1 and low < high
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise InputError(
            "wrap needs channels 1 or 3, a positive multiple and minimum, and value_range as "
            "(black, white)."
        )
    scale = high - low if sigma_scale is None else sigma_scale
    return Wrapped(
        denoiser, (low, high), sigma, scale, channels, multiple, minimum, predicts_noise, numpy
    )
