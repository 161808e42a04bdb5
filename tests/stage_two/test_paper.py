import pytest

import boostdenoise as bd
from support import SIGMA, blur, photograph, psnr, with_noise


def test_the_squared_loss_heads_for_its_minimiser_and_the_plain_one_stays():
    noisy = with_noise(photograph(24))
    first = blur(noisy)
    minimiser = first + 0.4 / 1.4 * (noisy - first)
    squared = bd.refine(noisy, first, SIGMA, method=bd.PaperMethod(300, 3e-3, squared=True))
    assert psnr(minimiser, squared) > psnr(minimiser, first) + 2
    assert psnr(first, bd.refine(noisy, first, SIGMA, method="paper")) > 50


def test_impossible_settings_are_refused():
    with pytest.raises(bd.BoostDenoiseError, match="steps"):
        bd.PaperMethod(steps=0)
