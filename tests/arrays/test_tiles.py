import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boostdenoise.arrays.filters import box_blur, mirror_to, orient, unorient
from boostdenoise.arrays.tiles import map_tiles


def random_image(*shape):
    return torch.rand(1, *shape, generator=torch.Generator().manual_seed(0))


@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from([128, 192, 320]))
def test_tiling_a_local_filter_changes_nothing(height, width, tile):
    image, sizes, done = random_image(1, height, width), [], []

    def blur(piece):
        sizes.extend(piece.shape[-2:])
        return box_blur(piece, 8)

    assert torch.allclose(
        map_tiles(blur, image, tile=tile, advance=done.append), box_blur(image, 8), atol=1e-5
    )
    assert max(sizes) <= tile
    assert sum(done) == pytest.approx(1)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 7))
def test_orientations_and_padding_are_reversible(height, width, view):
    image = random_image(3, height, width)
    assert torch.equal(unorient(orient(image, view), view), image)
    assert torch.equal(mirror_to(image, 40, 30)[..., :height, :width], image)
