import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from skimage import data

import boostdenoise as bd
from boostdenoise.arrays import tiles
from boostdenoise.errors import InputError, PreprocessorError
from boostdenoise.training.camera import shoot
from support import SIGMA, as_bytes, blur, needs_cuda, photograph, psnr, with_noise

DTYPES = ["u1", "i1", "<u2", ">u2", "i2", "u4", ">i4", "u8", "i8", "f2", "f4", ">f4", "f8"]
CLEAN = photograph()
NOISY = with_noise(CLEAN)
FIRST = blur(NOISY)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("effort", ["fast", "balanced", "best"])
def test_refine_improves_a_weak_first_stage(colour, effort):
    clean = photograph(64, colour)
    noisy = with_noise(clean)
    refined, report = bd.refine(noisy, blur(noisy), SIGMA, effort=effort, full_output=True)
    assert psnr(clean, refined) > psnr(clean, blur(noisy)) + 1
    assert report.noise.deviation() == pytest.approx(SIGMA, rel=0.1)


@settings(max_examples=40)
@given(
    st.sampled_from(DTYPES),
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.booleans(),
)
def test_arrays_keep_their_form_and_are_left_alone(dtype, size, channels, strided):
    noisy = np.random.default_rng(0).normal(60, 10, size + channels).astype(dtype)
    noisy = noisy[::-1, ::2] if strided else noisy
    noisy.flags.writeable = False
    before = noisy.copy()
    result = bd.boost(noisy, effort="fast")
    assert (type(result), result.shape, result.dtype) == (np.ndarray, noisy.shape, noisy.dtype)
    assert np.array_equal(noisy, before)
    assert abs(result.astype(float).mean() - noisy.astype(float).mean()) < 8


@given(
    st.sampled_from([torch.uint8, torch.float16, torch.bfloat16, torch.float32, torch.float64]),
    st.sampled_from([(), (1,), (3,), (5,), (2, 1), (2, 3)]),
    st.tuples(st.integers(1, 24), st.integers(5, 24)),
)
def test_tensors_keep_their_form(dtype, leading, size):
    noisy = (100 * torch.rand(leading + size, generator=torch.Generator().manual_seed(0))).to(dtype)
    result = bd.boost(noisy.requires_grad_(dtype.is_floating_point))
    assert (result.shape, result.dtype, result.requires_grad) == (noisy.shape, dtype, False)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "CMYK", "I;16", "I", "F"])
def test_pil_images_keep_their_mode_and_alpha(mode):
    image = Image.fromarray(as_bytes(NOISY[:32, :40])).convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(as_bytes(NOISY[:32, 40:80])))
    result = bd.boost(image, effort="fast")
    assert (result.mode, result.size) == (mode, image.size)
    assert result.tobytes() != image.tobytes()
    if "A" in mode:
        assert result.getchannel("A").tobytes() == image.getchannel("A").tobytes()


def test_memory_maps_and_other_axis_orders_give_the_same_result(tmp_path):
    noisy = with_noise(photograph(40, colour=True))
    expected = bd.boost(noisy)
    np.save(tmp_path / "a.npy", noisy)
    assert np.array_equal(bd.boost(np.load(tmp_path / "a.npy", mmap_mode="r")), expected)
    assert np.array_equal(
        bd.boost(noisy.transpose(2, 0, 1), channel_axis=0), expected.transpose(2, 0, 1)
    )


def test_batches_and_channels_are_denoised_one_by_one_with_their_own_noise():
    stack = np.stack([with_noise(CLEAN, sigma) for sigma in (0.03, 0.15)])
    alone = np.stack([bd.boost(plane, effort="fast") for plane in stack])
    assert np.array_equal(bd.boost(stack, effort="fast", sequence_axis=None), alone)
    assert np.array_equal(
        bd.boost(np.moveaxis(stack, 0, -1), effort="fast"), np.moveaxis(alone, 0, -1)
    )
    _, report = bd.boost(stack, sigma=[0.03, 0.15], effort="fast", full_output=True)
    assert [f.noise.deviation() for f in report.frames] == pytest.approx([0.03, 0.15], rel=0.15)


@settings(max_examples=8)
@given(st.integers(-12, 12), st.floats(-1000, 1000), st.booleans())
def test_scale_and_offset_do_not_matter(exponent, offset, told):
    scale = 10.0**exponent
    noisy, first = ((image.astype(float) + offset) * scale for image in (NOISY, FIRST))
    moved = bd.refine(noisy, first, SIGMA * scale if told else None) / scale - offset
    plain = bd.refine(NOISY, FIRST, SIGMA if told else None)
    assert psnr(CLEAN, moved) == pytest.approx(psnr(CLEAN, plain), abs=0.1)


def test_counts_on_a_pedestal_with_hot_pixels():
    counts = (NOISY * 1000 + 2000).round().astype(np.uint16)
    hot = np.zeros(counts.shape, bool)
    hot[10::40, 10::40] = True
    counts[hot] = 65535
    result = (bd.boost(counts) - 2000.0) / 1000
    assert psnr(CLEAN[~hot], result[~hot]) > psnr(CLEAN, bd.boost(NOISY)) - 0.7


def test_hot_pixels_that_the_first_stage_removed_stay_removed():
    noisy = NOISY.copy()
    noisy[10::20, 10::20] = 3
    assert bd.refine(noisy, FIRST, SIGMA).max() < 1.2


@settings(max_examples=3)
@given(st.integers(0, 2**31))
def test_one_seed_gives_one_result(seed):
    noisy = with_noise(data.brick()[:96, :96] / 255)
    assert np.array_equal(bd.boost(noisy, seed=seed), bd.boost(noisy, seed=seed))


@pytest.mark.parametrize("method", ["adaptive", bd.PaperMethod(steps=3)])
@pytest.mark.parametrize(
    "context", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_callers_state_neither_matters_nor_changes(context, method):
    expected = bd.refine(NOISY, FIRST, SIGMA, method=method)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with context():
        result = bd.refine(torch.tensor(NOISY), torch.tensor(FIRST), SIGMA, method=method)
    assert np.array_equal(result, expected)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_strength_blends_from_the_first_stage():
    none, half, full = (
        bd.refine(NOISY, FIRST, SIGMA, strength=s, effort="fast") for s in (0, 0.5, 1)
    )
    assert np.allclose(none, FIRST, atol=1e-6)
    assert np.allclose(half, (FIRST + full) / 2, atol=1e-6)


@pytest.mark.parametrize("colour", [False, True])
def test_grain_puts_back_luminance_noise_and_no_colour_noise(colour):
    noisy = with_noise(photograph(48, colour))
    smooth, grainy = (bd.boost(noisy, grain=grain, effort="fast") for grain in (0, 0.4))
    removed = (noisy - smooth) @ [[0.299], [0.587], [0.114]] if colour else noisy - smooth
    assert np.allclose(grainy - smooth, 0.4 * removed, atol=1e-5)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("u2", 4095)])
def test_integers_go_with_a_networks_unit_output(dtype, white):
    noisy = (NOISY.clip(0, 1) * white).round().astype(dtype)
    unit, same = (bd.refine(noisy, FIRST * k, effort="fast", dtype="float32") for k in (1, white))
    assert unit.dtype == np.float32
    assert psnr(unit / white, same / white) > 55


def test_a_first_stage_sees_the_data_range_unclipped():
    seen = []

    def stage(image, sigma):
        seen.append((image, sigma))
        return image

    bd.boost(NOISY * 4000 + 100, stage, SIGMA * 4000, data_range=(100, 4100), effort="fast")
    assert np.allclose(seen[0][0][0, 0].cpu(), NOISY, atol=1e-5)
    assert seen[0][1] == pytest.approx(SIGMA)


@needs_cuda
@pytest.mark.parametrize("sigma", [2 / 255, SIGMA])
@pytest.mark.parametrize("colour", [False, True])
def test_a_gpu_gives_the_quality_of_a_cpu(colour, sigma):
    clean = photograph(192, colour)
    on_cpu, on_gpu = (bd.boost(with_noise(clean, sigma), device=d) for d in ("cpu", "cuda"))
    assert psnr(clean, on_gpu) == pytest.approx(psnr(clean, on_cpu), abs=0.03)


def test_tiles_give_the_whole_images_quality(monkeypatch):
    clean, windows = photograph(320), tiles.windows
    whole = bd.boost(with_noise(clean), sigma=SIGMA)
    monkeypatch.setattr(tiles, "windows", lambda image, tile: windows(image, 192))
    tiled = bd.boost(with_noise(clean), sigma=SIGMA)
    assert not np.array_equal(tiled, whole)
    assert psnr(clean, tiled) == pytest.approx(psnr(clean, whole), abs=0.02)


@pytest.mark.parametrize("seed", [2, 3, 5])
def test_a_developed_photograph_improves_and_is_not_fine_tuned(seed):
    scene = torch.tensor(photograph(192, colour=True)).permute(2, 0, 1)
    clean, noisy = shoot(scene, np.random.default_rng(seed))
    refined, report = bd.boost(noisy, full_output=True)
    assert report.noise.couples_channels
    assert report.steps == 0
    assert psnr(clean.numpy(), report.preprocessed) > psnr(clean.numpy(), noisy) + 0.5
    assert psnr(clean.numpy(), refined) > psnr(clean.numpy(), report.preprocessed) - 0.05


def text_image():
    image = Image.new("L", (128, 128), 235)
    for line in range(10):
        ImageDraw.Draw(image).text((3, 12 * line), f"Line {line}: never worse?", 20)
    return np.array(image, np.float32) / 255


@pytest.mark.parametrize("told", [0.8, 1, 1.2])
@pytest.mark.parametrize(
    "clean",
    [photograph(128), text_image(), np.full((128, 128), 0.5, np.float32)],
    ids=["photo", "text", "noise"],
)
def test_a_superior_first_stage_is_not_dragged_down(clean, told):
    first = bd.boost(with_noise(clean, 0.85 * SIGMA), sigma=0.85 * SIGMA, effort="fast")
    refined = bd.refine(with_noise(clean), first, told * SIGMA)
    assert psnr(clean, refined) > psnr(clean, first) - 0.05


@pytest.mark.parametrize("sigma", [None, 25])
def test_images_without_noise_come_back_practically_unchanged(sigma):
    for flat in (np.full((64, 64, 3), 77, np.uint8), np.zeros((80, 80), np.uint8)):
        assert psnr(flat / 255, bd.boost(flat, sigma=sigma) / 255) > 60
    for clean in (photograph(200), text_image()):
        assert psnr(clean, bd.boost(as_bytes(clean), sigma=sigma) / 255) > 45


@pytest.mark.parametrize("photons", [1, 5, 50])
def test_photon_counts_keep_their_mean(photons):
    clean = photograph(160) * photons
    noisy = np.random.default_rng(0).poisson(clean).astype(np.uint16)
    result, report = bd.boost(noisy, dtype="float32", full_output=True)
    for image in (result, report.preprocessed):
        assert image.mean() == pytest.approx(noisy.mean(), rel=0.002)
        assert image[80:, :80].mean() == pytest.approx(noisy[80:, :80].mean(), rel=0.05)
    assert psnr(clean, result) > psnr(clean, noisy) + 5


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((NOISY, FIRST[1:]), {}, "shape"),
        ((NOISY, FIRST + np.inf), {}, "preprocessed holds NaN or infinity"),
        ((NOISY, FIRST, 25), {}, "own units"),
        ((as_bytes(NOISY), FIRST, SIGMA), {}, "own units"),
        ((NOISY, FIRST, -1), {}, "not negative"),
        ((NOISY, FIRST, [0.1, 0.2]), {}, "2 values of sigma"),
        ((NOISY, FIRST * 255), {}, "not on the scale"),
        ((NOISY * 255, FIRST), {}, "not on the scale"),
        ((NOISY, FIRST * 2 - 1), {}, "not on the scale"),
        ((NOISY[0], FIRST[0]), {}, "height and a width"),
        (("photo.png", FIRST), {}, "denoise_files"),
        ((torch.zeros(9, 9, 3), None), {}, "channel_axis"),
        ((NOISY, FIRST), {"effort": "most"}, "effort is one of"),
        ((NOISY, FIRST), {"method": "other"}, "method is"),
        ((NOISY, FIRST), {"strength": 2}, "strength"),
        ((NOISY, FIRST), {"dtype": "int16"}, "floats"),
        ((NOISY, FIRST), {"device": "abacus"}, "not usable"),
        ((NOISY, FIRST), {"data_range": 0}, "data_range"),
        ((NOISY, FIRST, "much"), {}, "sigma must be"),
        ((NOISY, FIRST, NOISY[1:]), {}, "sigma has shape"),
        ((NOISY, FIRST, -abs(NOISY)), {}, "not negative"),
        (([NOISY, NOISY[1:]], None), {}, "different sizes"),
        ((NOISY, FIRST), {"mask": NOISY}, "booleans"),
        ((NOISY, FIRST), {"mask": NOISY[1:] > 0}, "mask has shape"),
        ((NOISY, FIRST), {"out": np.empty((9, 9))}, "out must be"),
        ((NOISY, FIRST), {"out": np.empty(NOISY.shape, "u1")}, "out must be"),
        ((NOISY, FIRST), {"out": np.broadcast_to(0.0, NOISY.shape)}, "writable"),
        ((NOISY, FIRST), {"out": NOISY.copy(), "dtype": "f8"}, "Leave dtype out"),
        ((NOISY, FIRST), {"refiner": "scope.safetensors"}, "FittedRefiner.load"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, message):
    with pytest.raises(InputError, match=message):
        bd.refine(*arguments, **options)


@pytest.mark.parametrize(
    "option",
    [
        *("sigma", "mask", "method", "effort", "strength", "grain", "preprocessor", "refiner"),
        *("data_range", "channel_axis", "sequence_axis", "dtype", "out", "seed", "device"),
    ],
)
@pytest.mark.parametrize("value", ["foo", -1.5, np.nan, [1, 2, 3], {}, np.ones(2) * -1, 1j])
def test_no_wrong_option_raises_a_foreign_error(option, value):
    with pytest.raises(bd.BoostDenoiseError):
        bd.refine(NOISY, FIRST, **{option: value})


def test_double_precision_as_the_default_makes_no_difference():
    expected = bd.boost(NOISY)
    torch.set_default_dtype(torch.float64)
    try:
        assert psnr(expected, bd.boost(NOISY)) > 60
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (lambda x, sigma: x[..., 1:], "returned shape"),
        (lambda x, sigma: x * np.nan, "NaN"),
        (lambda x, sigma: x.numpy(), "not a tensor"),
        (torch.nn.Conv2d(1, 1, 1), "wrap"),
        ("dncnn", "adapters.load"),
    ],
)
def test_a_faulty_first_stage_is_named(stage, message):
    with pytest.raises(PreprocessorError, match=message):
        bd.boost(NOISY, stage, SIGMA, device="cpu")
