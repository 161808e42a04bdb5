import numpy as np
import pytest
import torch
from spandrel import ModelLoader
from spandrel.architectures import FBCNN, SCUNet, Uformer

import boostdenoise as bd
from boostdenoise.arrays.filters import mirror_to
from boostdenoise.evaluation.metrics import psnr
from boostdenoise.files.datasets import image_paths, read_sample
from support import SHARED, needs_shared


def random_image(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", bd.adapters.REGISTRY)
def test_every_adapter_keeps_the_contract(name, weights):
    if name == "bm3d":
        pytest.importorskip("bm3d")
    path = weights(name)
    state = torch.get_rng_state()
    adapter = bd.adapters.load(name, path, device="cpu")
    assert isinstance(adapter, bd.Preprocessor)
    assert torch.equal(torch.get_rng_state(), state)
    for shape in [(1, 1, 1, 1), (1, 3, 5, 19), (2, 1, 17, 23)]:
        noisy = random_image(*shape)
        result = adapter(noisy, 0.1)
        assert (result.shape, result.dtype, result.requires_grad) == (shape, noisy.dtype, False)
        assert result.isfinite().all()
        assert torch.equal(noisy, random_image(*shape))
    batched = adapter(noisy, torch.tensor([0.05, 0.2]))
    assert torch.allclose(batched[1:], adapter(noisy[1:], 0.2), atol=1e-4)
    extreme = adapter(20 * noisy - 10, 0.1)
    assert ((extreme < 0) | (extreme > 1)).any()
    assert bd.boost(noisy, adapter, 0.1).shape == noisy.shape


def test_restormer_weights_give_restormers_output(weights):
    reference = pytest.importorskip("deepinv.models").Restormer(
        1, 1, LayerNorm_type="BiasFree", pretrained=None
    )
    reference.load_state_dict(torch.load(weights("restormer"))["params"])
    noisy = random_image(1, 1, 32, 40)
    with torch.no_grad():
        expected = reference(noisy)
    assert torch.allclose(
        bd.adapters.load("restormer", weights("restormer"))(noisy, 0.1), expected, atol=1e-4
    )


def test_drunet_is_told_the_level(weights):
    noisy = random_image(1, 1, 16, 16)
    network = ModelLoader().load_from_file(weights("drunet")).model
    expected = network(torch.cat([noisy, torch.full_like(noisy, 0.3)], 1))
    assert torch.allclose(
        bd.adapters.load("drunet", weights("drunet"))(noisy, 0.3), expected, atol=1e-5
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda: FBCNN.FBCNN(nc=[8, 8, 8, 512], nb=2),  # Returns a tuple.
        lambda: Uformer.Uformer(embed_dim=8, depths=[1] * 9),  # Takes only squares.
        lambda: SCUNet.SCUNet(in_nc=3, config=[1] * 7),
    ],
    ids=["FBCNN", "Uformer", "SCUNet"],
)
def test_a_recognised_network_runs_as_in_spandrel_but_unclamped(build, tmp_path):
    torch.manual_seed(0)
    torch.save(build().state_dict(), path := tmp_path / "weights.pth")
    noisy, state = random_image(1, 3, 44, 132), torch.get_rng_state()
    adapter = bd.adapters.load("checkpoint", path, device="cpu")
    assert torch.equal(torch.get_rng_state(), state)
    descriptor = ModelLoader().load_from_file(path)
    right, bottom = descriptor.size_requirements.get_padding(132, 44)
    expected = descriptor(mirror_to(noisy, 44 + bottom, 132 + right))[..., :44, :132]
    result = adapter(noisy, 0.1)
    assert torch.allclose(result.clamp(0, 1), expected, atol=1e-4)
    assert result.min() < 0


def test_ircnn_changes_network_every_two_levels(weights):
    ircnn, noisy = bd.adapters.load("ircnn", weights("ircnn")), random_image(1, 1, 8, 8)
    at = {level: ircnn(noisy, level / 255) for level in (24, 25, 26, 27, 50, 90)}
    pairs = [(24, 25), (25, 26), (26, 27), (50, 90)]
    assert [torch.equal(at[a], at[b]) for a, b in pairs] == [False, True, False, True]


@needs_shared
@pytest.mark.parametrize(
    ("name", "file", "published"), [("dncnn", "dncnn_25", 30.43), ("ffdnet", "ffdnet_gray", 30.42)]
)
def test_official_weights_reproduce_their_baselines(name, file, published):
    adapter, scores = bd.adapters.load(name, SHARED / f"weights/{file}.pth"), []
    for path in image_paths(SHARED / "data/set12"):
        sample = read_sample(path, paired=False)
        noisy = torch.from_numpy(sample.with_white_noise(25 / 255)).permute(2, 0, 1)[None]
        scores.append(psnr(sample.clean, adapter(noisy, 25 / 255)[0].permute(1, 2, 0).numpy()))
    assert np.mean(scores) == pytest.approx(published, abs=0.02)
