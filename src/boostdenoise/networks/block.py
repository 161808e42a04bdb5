"""The blocks of both stages. The Transformer block follows Zamir et al., "Restormer" (2022)."""

from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from boostdenoise.networks.winograd import residual_block, suits_winograd


def conv(inputs: int, outputs: int, size: int = 1, groups: int = 1) -> nn.Conv2d:
    """A convolution without bias that keeps the image's size."""
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False)


def channels_last(x: Tensor) -> Tensor:
    """The memory layout in which convolutions are fastest."""
    return x.contiguous(memory_format=torch.channels_last)


class PrunableBlock(nn.Module):
    """A residual block whose last convolution reads the hidden channels that its others write.

    Pruning leaves it fewer of them, or none. It loads the weights of any such number.
    """

    @property
    def hidden(self) -> int:
        """The number of hidden channels."""
        return len(next(self.children()).get_parameter("weight"))

    def keep(self, channels: Tensor) -> None:
        """Drop all hidden channels but these."""
        *writing, reading = (layer.get_parameter("weight") for layer in self.children())
        for kernel in writing:
            kernel.data = channels_last(kernel.data[channels])
        reading.data = channels_last(reading.data[:, channels])

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        name, layer = next(self.named_children())
        stored = len(state.get(f"{prefix}{name}.weight", layer.get_parameter("weight")))
        if stored != self.hidden:
            self.keep(torch.zeros(stored, dtype=torch.long))
        super()._load_from_state_dict(state, prefix, *rest)


class ConvBlock(PrunableBlock):
    """Two dense convolutions: at fine scales a CPU gets more from these than from attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, 3), conv(width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        if not self.hidden:
            return x
        # With few hidden channels, changing the memory layout would cost all that it saves.
        if 2 * self.hidden > x.shape[1] and suits_winograd(x, self.first.weight):
            return residual_block(x, self.first.weight, self.second.weight)
        x = channels_last(x)
        return self.second(self.first(x).relu_()).add_(x)


class ChannelNorm(nn.Module):
    """Bias-free layer norm: divides each pixel by its channels' deviation, keeping the mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        variance = (x - x.mean(1, keepdim=True)).square().mean(1, keepdim=True)
        return x * torch.rsqrt(variance + 1e-5) * self.weight.to(x.dtype)[:, None, None]


class ChannelAttention(nn.Module):
    """Attention between channels, at a cost linear in the number of pixels.

    The statistics are pooled over the whole input or, with `window`, over squares of that side.
    Windows no larger than the training crops make the result independent of the image's size.
    """

    def __init__(self, width: int, heads: int, window: int | None) -> None:
        super().__init__()
        self.heads, self.window = heads, window
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.qkv = conv(width, 3 * width)
        self.qkv_dwconv = conv(3 * width, 3 * width, 3, groups=3 * width)
        self.project_out = conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[-2:]
        rows, columns = (min(side, self.window or side) for side in (height, width))
        qkv = self.qkv_dwconv(self.qkv(x))
        if height % rows or width % columns:  # Zeros add nothing to the pooled statistics.
            qkv = F.pad(qkv, (0, -width % columns, 0, -height % rows))
        grid = {"y": qkv.shape[-2] // rows, "x": qkv.shape[-1] // columns}
        query, key, value = rearrange(
            qkv, "n (k head c) (y h) (x w) -> k (n y x) head (h w) c", k=3, head=self.heads, **grid
        )
        # Normalising the small matrix of products is cheaper than normalising every pixel.
        query_norm, key_norm = (t.square().sum(-2, keepdim=True) + 1e-12 for t in (query, key))
        cosine = (query.mT @ key) * query_norm.rsqrt().mT * key_norm.rsqrt()
        mixed = value @ (cosine * self.temperature).softmax(-1).to(value.dtype).mT
        mixed = rearrange(mixed, "(n y x) head (h w) c -> n (y h) (x w) (head c)", h=rows, **grid)
        return self.project_out(mixed[:, :height, :width].permute(0, 3, 1, 2))


class GatedFeedForward(nn.Module):
    """Two branches of local features, of which one gates the other."""

    def __init__(self, width: int, expansion: float) -> None:
        super().__init__()
        hidden = int(width * expansion)
        self.project_in = conv(width, 2 * hidden)
        self.dwconv = conv(2 * hidden, 2 * hidden, 3, groups=2 * hidden)
        self.project_out = conv(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        # One branch at a time, which halves the largest tensor and leaves both contiguous.
        gate, value = (
            F.conv2d(F.conv2d(x, across), local, padding=1, groups=len(local))
            for across, local in zip(
                self.project_in.weight.chunk(2), self.dwconv.weight.chunk(2), strict=True
            )
        )
        return self.project_out(F.gelu(gate) * value)


class TransformerBlock(nn.Module):
    """Channel attention, then a gated feed-forward network, each added to its input."""

    def __init__(
        self, width: int, heads: int = 1, expansion: float = 2.66, window: int | None = None
    ) -> None:
        super().__init__()
        self.norm1 = ChannelNorm(width)
        self.attn = ChannelAttention(width, heads, window)
        self.norm2 = ChannelNorm(width)
        self.ffn = GatedFeedForward(width, expansion)

    def forward(self, x: Tensor) -> Tensor:
        x = channels_last(x)
        x = x + self.attn(self.norm1(x))
        return x + self.ffn(self.norm2(x))
