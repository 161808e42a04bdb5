import pytest
import torch
from safetensors.torch import load_file, save_file

import boostdenoise as bd
from boostdenoise.arrays.tiles import map_tiles
from boostdenoise.errors import WeightsError
from boostdenoise.networks.saving import BUNDLED
from support import SIGMA, photograph, psnr, with_noise


def test_saving_round_trips_and_loading_is_strict(tmp_path):
    network, noisy = bd.adapters.load("utransformer", device="cpu"), torch.rand(1, 3, 20, 20)
    network.save_pretrained(tmp_path)
    for loaded in (
        bd.UTransformer.from_pretrained(tmp_path),
        bd.adapters.load("utransformer", tmp_path, device="cpu"),
    ):
        assert torch.allclose(loaded(noisy, 0.1), network(noisy, 0.1), atol=1e-5)
    state = load_file(tmp_path / "model.safetensors")
    save_file(
        {k: v.clone() for k, v in state.items() if k != "head.weight"},
        tmp_path / "model.safetensors",
    )
    with pytest.raises(RuntimeError, match=r"head\.weight"):
        bd.UTransformer.from_pretrained(tmp_path)
    with pytest.raises(WeightsError, match="does not hold a UTransformer"):
        bd.adapters.load("utransformer", tmp_path)


def test_tiles_give_the_whole_images_result():
    clean = photograph(320)
    network, noisy = (
        bd.adapters.load("utransformer", device="cpu"),
        torch.tensor(with_noise(clean))[None, None],
    )
    tiled = map_tiles(lambda tile: network(tile, SIGMA), noisy, tile=192)
    assert psnr(clean, tiled[0, 0]) == pytest.approx(
        psnr(clean, network(noisy, SIGMA)[0, 0]), abs=0.02
    )


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in BUNDLED.rglob("*.safetensors")) < 10_000_000
