"""The plugin in a real viewer, which needs a screen: use `xvfb-run` where there is none."""

import os
import sys
import threading

import numpy as np
import pytest
import torch._dynamo  # noqa: F401  Other tests need it, and its triton crashes if loaded after Mesa.

import boostdenoise as bd
from support import as_bytes, blur, photograph, psnr, with_noise

napari = pytest.importorskip("napari")
pytest.importorskip("pytestqt")
pytestmark = pytest.mark.skipif(
    sys.platform == "linux" and "DISPLAY" not in os.environ, reason="needs a screen"
)


@pytest.fixture
def viewer(qtbot):
    viewer = napari.Viewer()
    yield viewer
    viewer.close()


@pytest.fixture
def panel(viewer):
    _, panel = viewer.window.add_plugin_dock_widget("boostdenoise")
    panel.effort.value = "fast"
    return panel


@pytest.fixture
def wait(panel, qtbot):
    return lambda: qtbot.waitUntil(lambda: not panel.cancel.enabled, timeout=120_000)


def test_the_new_layer_is_denoised_and_looks_like_its_source(viewer, panel, wait):
    assert not panel.start.enabled
    clean = photograph(48)
    style = {
        "colormap": "magenta",
        "contrast_limits": (20, 200),
        "gamma": 0.8,
        "blending": "additive",
    }
    place = {"scale": (0.2, 0.3), "translate": (5, 7), "units": "um"}
    source = viewer.add_image(as_bytes(with_noise(clean)), name="cells", **style, **place)
    viewer.add_points()
    panel.start.native.click()
    wait()
    result = viewer.layers["cells denoised"]
    assert psnr(clean, result.data / 255) > psnr(clean, source.data / 255) + 4
    for name in [*style, *place]:
        assert np.all(getattr(result, name) == getattr(source, name)), name
    assert (result.visible, source.visible) == (True, False)
    assert panel.image.choices == (source, result)


def test_a_first_stages_layer_is_refined_in_colour(viewer, panel, wait):
    noisy = as_bytes(with_noise(photograph(40, colour=True)))
    first = as_bytes(blur(noisy))
    viewer.add_image([noisy, noisy[::2, ::2]], rgb=True)
    panel.first_stage.value = viewer.add_image(first, rgb=True)
    panel.start.native.click()
    wait()
    assert viewer.layers[-1].rgb
    assert np.array_equal(viewer.layers[-1].data, bd.refine(noisy, first, effort="fast"))


def test_a_lazy_stack_is_denoised_along_its_longest_axis(viewer, panel, wait):
    stack = with_noise(np.broadcast_to(photograph(24), (3, 2, 24, 24)))
    viewer.add_image(pytest.importorskip("dask.array").from_array(stack))
    assert (panel.sequence_axis.choices, panel.sequence_axis.value) == ((None, 0, 1), 0)
    panel.start.native.click()
    wait()
    expected = bd.boost(stack, channel_axis=None, sequence_axis=0, effort="fast")
    assert np.array_equal(viewer.layers[-1].data, expected)


@pytest.mark.parametrize("ending", ["cancel", "close"])
def test_the_viewer_shows_progress_and_can_stop_the_work(viewer, panel, qtbot, monkeypatch, ending):
    stopped = threading.Event()

    def stall(*arrays, progress, **options):
        try:
            for _ in range(3000):
                progress(0.4)
                stopped.wait(0.01)
        finally:
            stopped.set()

    monkeypatch.setattr(bd, "refine", stall)
    viewer.add_image(photograph(24))
    panel.start.native.click()
    qtbot.waitUntil(lambda: panel.progress.value == 40)
    assert not panel.start.enabled
    if ending == "cancel":
        panel.cancel.native.click()
        qtbot.waitUntil(lambda: panel.start.enabled)
    else:
        viewer.window.remove_dock_widget(panel.native)
    qtbot.waitUntil(stopped.is_set)
    assert len(viewer.layers) == 1


def test_a_refusal_is_shown_and_adds_no_layer(viewer, panel, wait, monkeypatch):
    monkeypatch.setattr("boostdenoise.napari_plugin.panel.show_error", (shown := []).append)
    viewer.add_image(photograph(24))
    panel.first_stage.value = viewer.add_image(photograph(32))
    panel.start.native.click()
    wait()
    assert "shape" in shown[0]
    assert len(viewer.layers) == 2
    assert panel.start.enabled
