import torch
from hypothesis import given
from hypothesis import strategies as st

from boostdenoise.networks.packing import packed, unpacked


@given(st.integers(0, 99), st.integers(1, 96), st.floats(1e-2, 10))
def test_packing_keeps_every_weight_to_within_a_step(seed, width, scale):
    generator = torch.Generator().manual_seed(seed)
    state = {
        "kernel": scale * torch.randn(width, 16, 3, 3, generator=generator),
        "untrained": torch.zeros(64, 64, 1, 1),
        "bias": scale * torch.randn(width, generator=generator),
    }
    restored = unpacked(packed(state))
    assert restored.keys() == state.keys()
    for name, value in state.items():
        assert (restored[name] - value).abs().max() <= value.abs().max() / 250


def test_a_large_kernel_takes_about_a_byte_for_each_weight():
    kernel = torch.ones(64, 64, 3, 3)
    assert sum(value.nbytes for value in packed({"k": kernel}).values()) < 1.01 * kernel.numel()
