import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

import boostdenoise as bd
from boostdenoise.adapters import dncnn
from boostdenoise.errors import InputError, WeightsError

NOISY = torch.rand(1, 1, 9, 9, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a local server of `tmp_path`, with an empty download cache."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}/"
        running.shutdown()


def test_the_official_file_is_chosen_rescaled_and_downloaded_once(
    server, tmp_path, weights, monkeypatch
):
    monkeypatch.setattr(dncnn, "RELEASE", server)
    shutil.copy(weights("dncnn"), tmp_path / "dncnn_25.pth")
    named = bd.adapters.load("dncnn", weights("dncnn"))
    assert torch.allclose(bd.adapters.load("dncnn")(NOISY, 25 / 255), named(NOISY, 0), atol=1e-6)
    (tmp_path / "dncnn_25.pth").unlink()
    rescaled = (named((NOISY - 0.5) * 25 / 30 + 0.5, 0) - 0.5) * 30 / 25 + 0.5
    assert torch.allclose(bd.adapters.load("dncnn")(NOISY, 30 / 255), rescaled, atol=1e-6)
    with pytest.raises(WeightsError, match=r"Cannot download .*dncnn_50\.pth"):
        bd.adapters.load("dncnn")(NOISY, 50 / 255)


def test_hub_references_name_a_repository_and_a_file(weights, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "boostdenoise.adapters.weights.hf_hub_download",
        lambda *a: asked.append(a) or weights("drunet"),
    )
    bd.adapters.load("drunet")(NOISY, 0.1)
    assert asked == [("deepinv/drunet", "drunet_gray.pth")]


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("dncnn", "ffdnet"),
        ("ffdnet", "dncnn"),
        ("ircnn", "dncnn"),
        ("swinir", "drunet"),
        ("restormer", "swinir"),
        ("checkpoint", "ircnn"),
    ],
)
def test_another_architectures_weights_are_refused(name, other, weights):
    with pytest.raises(WeightsError, match="architecture"):
        bd.adapters.load(name, weights(other))


def test_missing_corrupt_and_executable_weights_are_refused(tmp_path):
    with pytest.raises(WeightsError, match="no weights at"):
        bd.adapters.load("dncnn", tmp_path / "none.pth")
    (tmp_path / "bad.pth").write_bytes(b"<html>")
    torch.save(torch.nn.Conv2d(1, 1, 1), tmp_path / "code.pth")
    for name in ("bad.pth", "code.pth"):
        with pytest.raises(WeightsError, match="corrupt"):
            bd.adapters.load("dncnn", tmp_path / name)
    with pytest.raises(InputError, match="Choose from"):
        bd.adapters.load("dcnn")
