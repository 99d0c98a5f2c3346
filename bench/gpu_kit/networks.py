"""A decoder and a diffusion UNet, written here because a GPU's host may have only PyTorch."""

# PyTorch is absent from the environment that checks types.
# mypy: allow-subclassing-any

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_SIZE = 64
TEXT_WIDTH = 1024
_GROUP = 4
_NORM_GROUPS = 32
_TIME_WIDTH = 256

Remember = Callable[[int, Tensor], Tensor]
"""Adds new keys or values to the cache of that number, and gives the whole cache."""


def _heads(x: Tensor) -> Tensor:
    return x.reshape(x.shape[0], -1, int(x.shape[-1]) // HEAD_SIZE, HEAD_SIZE).transpose(1, 2)


def _merged(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def _angles(positions: Tensor, count: int) -> Tensor:
    exponents = torch.arange(count, device=positions.device) / count
    return positions[:, None] * 10000.0**-exponents


def _rotated(x: Tensor, angles: Tensor) -> Tensor:
    first, second = x.split(HEAD_SIZE // 2, -1)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


class _DecoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.widths = [width, width // _GROUP, width // _GROUP]
        self.attention_norm, self.mlp_norm = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        self.project = nn.Linear(width, sum(self.widths), bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.up = nn.Linear(width, 8 * width, bias=False)
        self.down = nn.Linear(4 * width, width, bias=False)

    def forward(
        self, x: Tensor, angles: Tensor, mask: Tensor | None, remember: Remember, number: int
    ) -> Tensor:
        q, k, v = map(_heads, self.project(self.attention_norm(x)).split(self.widths, -1))
        k, v = remember(2 * number, _rotated(k, angles)), remember(2 * number + 1, v)
        mixed = functional.scaled_dot_product_attention(
            _rotated(q, angles), k, v, mask, enable_gqa=True
        )
        x = x + self.merge(_merged(mixed))
        gate, up = self.up(self.mlp_norm(x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up)


class Decoder(nn.Module):
    """Llama's layers. Both ways of calling it give the logits of the last token."""

    def __init__(self, width: int, layers: int, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.layers = nn.ModuleList(_DecoderLayer(width) for _ in range(layers))
        self.head = nn.Sequential(nn.RMSNorm(width, 1e-5), nn.Linear(width, vocabulary, bias=False))

    def empty_caches(self, length: int) -> list[Tensor]:
        shape = (1, self.words.embedding_dim // _GROUP // HEAD_SIZE, length, HEAD_SIZE)
        return [self.words.weight.new_zeros(shape) for _ in range(2 * len(self.layers))]

    def _logits(
        self, ids: Tensor, positions: Tensor, length: int | None, remember: Remember
    ) -> Tensor:
        x, angles = self.words(ids), _angles(positions, HEAD_SIZE // 2)
        mask = (
            None
            if length is None
            else torch.arange(length, device=ids.device) <= positions[:, None]
        )
        for number, layer in enumerate(self.layers):
            x = layer(x, angles, mask, remember, number)
        return self.head(x[:, -1])

    def forward(self, ids: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        """With caches that grow, as a model is exported."""
        present = list(past)

        def remember(number: int, new: Tensor) -> Tensor:
            present[number] = torch.cat([past[number], new], 2)
            return present[number]

        length = past[0].shape[2] + ids.shape[1]
        return self._logits(ids, torch.arange(past[0].shape[2], length), length, remember), *present

    def step(
        self, ids: Tensor, positions: Tensor, caches: list[Tensor], *, is_last: bool = False
    ) -> Tensor:
        """With caches of a fixed size, which PyTorch needs for a CUDA graph.

        The last token that fits needs no mask, so PyTorch can use flash attention for it.
        """
        return self._logits(
            ids,
            positions,
            None if is_last else caches[0].shape[2],
            lambda number, new: caches[number].index_copy_(2, positions, new),
        )


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(
                nn.GroupNorm(_NORM_GROUPS, width), nn.SiLU(), nn.Conv2d(width, after, 3, padding=1)
            )
            for width in (before, after)
        )
        self.time = nn.Linear(_TIME_WIDTH, after)
        self.skip = nn.Identity() if before == after else nn.Conv2d(before, after, 1)

    def forward(self, x: Tensor, time: Tensor, _text: Tensor) -> Tensor:
        return self.skip(x) + self.second(self.first(x) + self.time(time)[:, :, None, None])


class _Attention(nn.Module):
    def __init__(self, width: int, source_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.merge = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.value = nn.Linear(source_width, width), nn.Linear(source_width, width)

    def forward(self, x: Tensor, source: Tensor | None = None) -> Tensor:
        normal = self.norm(x)
        source = normal if source is None else source
        q, k, v = map(_heads, (self.query(normal), self.key(source), self.value(source)))
        return x + self.merge(_merged(functional.scaled_dot_product_attention(q, k, v)))


class _Transformer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(_NORM_GROUPS, width)
        self.within, self.across = _Attention(width, width), _Attention(width, TEXT_WIDTH)
        self.up = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 8 * width))
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor, _time: Tensor, text: Tensor) -> Tensor:
        tokens = self.across(self.within(self.norm(x).flatten(2).transpose(1, 2)), text)
        value, gate = self.up(tokens).chunk(2, -1)
        tokens = tokens + self.down(value * functional.gelu(gate))
        return x + tokens.transpose(1, 2).reshape(x.shape)


class UNet(nn.Module):
    """SDXL's blocks on three levels, of which the lower two have attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width, 2 * width, 4 * width]

        def level(number: int, before: int) -> nn.ModuleList:
            attention = [_Transformer(widths[number])] if number else []
            return nn.ModuleList([_Residual(before, widths[number]), *attention])

        self.time = nn.Sequential(nn.Linear(_TIME_WIDTH, _TIME_WIDTH), nn.SiLU())
        self.entry = nn.Conv2d(4, width, 3, padding=1)
        self.downward = nn.ModuleList(level(i, widths[max(i - 1, 0)]) for i in range(3))
        self.shrink = nn.ModuleList(nn.Conv2d(each, each, 3, 2, 1) for each in widths[:2])
        self.upward = nn.ModuleList(level(i, widths[i] + widths[i + 1]) for i in (1, 0))
        self.exit = nn.Sequential(
            nn.GroupNorm(_NORM_GROUPS, width), nn.SiLU(), nn.Conv2d(width, 4, 3, padding=1)
        )

    def forward(self, latents: Tensor, step: Tensor, text: Tensor) -> Tensor:
        angles = _angles(step, _TIME_WIDTH // 2)
        time = self.time(torch.cat([angles.cos(), angles.sin()], -1).to(latents.dtype))
        x, skips = self.entry(latents), []
        for number, blocks in enumerate(self.downward):
            if number:
                skips.append(x)
                x = self.shrink[number - 1](x)
            for block in blocks:
                x = block(x, time, text)
        for blocks in self.upward:
            x = torch.cat([functional.interpolate(x, scale_factor=2), skips.pop()], 1)
            for block in blocks:
                x = block(x, time, text)
        return self.exit(x)
