from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import boostdenoise as bd
from boostdenoise.devices import choose_device, full_precision, isolated
from support import SIGMA, photograph, with_noise

# Entering CUDA's contexts needs no GPU, and they act on tensors wherever those are.
CUDA = torch.device("cuda")
pytestmark = pytest.mark.filterwarnings("ignore:.*CUDA is not available")


def test_apples_gpu_is_not_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device().type == "cpu"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where CUDA fails")
def test_a_gpu_that_runs_no_kernel_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device().type == "cpu"
    assert "Running on the CPU" in caplog.text


@pytest.mark.parametrize("device", ["meta", "cuda:99", "hpu", "gpu", 1.5])
def test_an_unusable_device_is_refused(device):
    with pytest.raises(bd.BoostDenoiseError, match="Try 'cpu'"):
        choose_device(device)


def test_a_device_without_float64_serves_only_a_first_stage(monkeypatch):
    def ones(*shape, dtype=None, device=None, real=torch.ones):
        if device == "mps" and dtype == torch.float64:
            raise TypeError("the MPS framework doesn't support float64")
        return real(*shape, dtype=dtype)

    monkeypatch.setattr(torch, "ones", ones)
    assert isinstance(bd.adapters.load("utransformer", device="mps"), bd.UTransformer)
    with pytest.raises(bd.BoostDenoiseError, match="float64"):
        bd.boost(with_noise(photograph(32)), device="mps")


@contextmanager
def setting(owner, name, value):
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
@pytest.mark.parametrize("precision", ["ieee", "tf32"])
def test_the_callers_cudnn_settings_hold_during_our_work(precision):
    cudnn = torch.backends.cudnn
    with (
        setting(torch.backends, "fp32_precision", precision),
        setting(cudnn, "benchmark", True),
        full_precision(CUDA),
    ):
        seen = cudnn.benchmark, cudnn.deterministic, torch.backends.fp32_precision
    assert seen == (True, False, precision)


@pytest.mark.parametrize(
    "product",
    [
        lambda a, b: a @ b.T,
        F.linear,
        lambda a, b: F.conv2d(a[..., None, None], b[..., None, None]),
    ],
)
def test_full_precision_on_cuda_rounds_no_product(product):
    # (1 + ε)² − (1 + 2ε) is ε², which rounding either product would lose.
    small = 2.0**-13
    a, b = torch.tensor([[1 + small, -1]]), torch.tensor([[1 + small, 1 + 2 * small]])
    with full_precision(CUDA):
        results = product(a, b), product(a.flip(1), b.flip(1))
    assert [(result.item(), result.dtype) for result in results] == 2 * [(small**2, torch.float32)]


def test_a_private_stream_builds_what_the_same_seed_would():
    def build():
        return nn.Conv2d(2, 3, 3).weight, nn.Embedding(2, 2).weight, torch.randn(3)

    torch.manual_seed(5)
    expected, state = build(), torch.get_rng_state()
    with isolated(seed=5):
        assert all(map(torch.equal, build(), expected))
        assert torch.equal(torch.get_rng_state(), state)


def test_threads_share_no_random_stream():
    noisy, method = with_noise(photograph(32)), bd.PaperMethod(steps=2, zero_init=False)

    def refine(_):
        return bd.refine(noisy, noisy, SIGMA, method=method, effort="fast")

    state = torch.manual_seed(123).get_state()
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(refine, range(4))
    assert torch.equal(torch.get_rng_state(), state)
    assert all(np.array_equal(first, other) for other in others)
