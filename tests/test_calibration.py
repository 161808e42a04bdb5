import numpy as np
import pytest
from skimage import data

import boostdenoise as bd
from boostdenoise.errors import InputError, WeightsError
from support import SIGMA, photograph, psnr, with_noise


def test_a_fitted_refiner_serves_later_images_and_survives_saving(tmp_path):
    clean = (data.brick()[:384, :128] / 255).reshape(3, 128, 128)
    noisy = with_noise(clean)
    fitted = bd.fit(noisy[:2])
    assert fitted.noise.deviation() == pytest.approx(SIGMA, rel=0.05)
    later, report = bd.boost(noisy[2], refiner=fitted, full_output=True)
    assert report.steps == 0
    assert psnr(clean[2], later) > psnr(clean[2], report.preprocessed)
    fitted.save(tmp_path / "refiner.safetensors")
    loaded = bd.FittedRefiner.load(tmp_path / "refiner.safetensors")
    assert loaded.noise == fitted.noise
    assert np.array_equal(bd.boost(noisy[2], refiner=loaded), later)


def test_a_damaged_refiner_is_named(tmp_path):
    (tmp_path / "r").write_bytes(b"nonsense")
    with pytest.raises(WeightsError, match="Cannot read a refiner"):
        bd.FittedRefiner.load(tmp_path / "r")


def test_unlike_channels_do_not_share_a_model():
    with pytest.raises(InputError, match="one channel at a time"):
        bd.estimate_noise(with_noise(np.dstack([photograph()] * 2)))


def test_a_grey_image_stored_as_rgb_has_grey_noise():
    noisy = with_noise(photograph(48))
    assert bd.fit(np.dstack([noisy] * 3), effort="fast").noise == bd.fit(noisy, effort="fast").noise
