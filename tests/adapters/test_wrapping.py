import numpy as np
import pytest
import torch

import boostdenoise as bd

NOISY = torch.rand(2, 3, 11, 13, generator=torch.Generator().manual_seed(0))


def test_the_callable_gets_what_it_asked_for():
    seen = []

    def predict_noise(image, sigma):
        seen.append((image.shape, sigma, float(image.min()) < -0.5))
        return np.full_like(image, 0.2)

    options = {"value_range": (-1, 1), "sigma": "argument", "sigma_scale": 255, "channels": 1}
    wrapped = bd.adapters.wrap(
        predict_noise, multiple=8, predicts_noise=True, numpy=True, **options
    )
    assert torch.allclose(wrapped(NOISY, [0.1, 0.2]), NOISY - 0.1, atol=1e-6)
    assert seen == [((16, 16), pytest.approx(sigma), True) for sigma in [25.5] * 3 + [51] * 3]


def test_a_users_module_is_left_as_it_was():
    module = torch.nn.Sequential(torch.nn.BatchNorm2d(3), torch.nn.Dropout().eval()).double()
    bd.boost(NOISY, bd.adapters.wrap(module), 0.1)
    assert [m.training for m in module.modules()] == [True, True, False]
    assert module[0].num_batches_tracked == 0
    assert module[0].weight.requires_grad


def test_a_denoiser_that_works_in_place_harms_nothing():
    in_place, plain = (
        bd.boost(NOISY, stage, 0.1) for stage in (lambda x, s: x.mul_(0.9), lambda x, s: x * 0.9)
    )
    assert torch.equal(in_place, plain)
