import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boostdenoise.devices import isolated
from boostdenoise.networks import winograd
from boostdenoise.networks.block import ConvBlock

pytestmark = pytest.mark.skipif(not torch._nnpack_available(), reason="needs NNPACK")


@given(st.integers(1, 3), st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_a_block_gives_the_same_result_either_way(count, height, width, seed):
    results = []
    with isolated(seed), pytest.MonkeyPatch.context() as patch:
        block, x = ConvBlock(16), torch.randn(count, 16, height, width)
        for is_faster in (False, True):
            patch.setattr(winograd, "_is_faster", lambda answer=is_faster: answer)
            assert winograd.suits_winograd(x, block.first.weight) == is_faster
            results.append(block(x))
    assert torch.allclose(*results, atol=1e-3)
