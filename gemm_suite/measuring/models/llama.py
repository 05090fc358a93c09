"""Some layers of Llama 3 8B's sizes, with random weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HIDDEN, HEAD, KEY_HEADS, LAYERS = 4096, 14336, 128, 8, 4
VOCABULARY = 16384
"""About an eighth of the real one, as the layers are, so that the head keeps its share."""
_LONGEST, _ROTARY_BASE = 4096, 500_000


class Mlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate, self.up = (nn.Linear(WIDTH, HIDDEN, bias=False) for _ in range(2))
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.down(functional.silu(self.gate(x)) * self.up(x))
        return y


def _rotated(x: Tensor, turns: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * turns[0] + torch.cat((-second, first), -1) * turns[1]


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(WIDTH, 1e-5)
        self.query, self.mix_heads = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(WIDTH, KEY_HEADS * HEAD, bias=False) for _ in range(2))
        self.feed_forward = nn.Sequential(nn.RMSNorm(WIDTH, 1e-5), Mlp())

    def forward(
        self, x: Tensor, turns: Tensor, keys: Tensor | None, values: Tensor | None
    ) -> Tensor:
        """With cached `keys` and `values`, `x` is one token, which takes their last place."""
        normed = self.norm(x)
        q, k, v = (
            layer(normed).unflatten(-1, (-1, HEAD)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        q, k = _rotated(q, turns), _rotated(k, turns)
        if keys is not None and values is not None:
            keys[:, :, -1:], values[:, :, -1:] = k, v
            k, v = keys, values
        attended = functional.scaled_dot_product_attention(
            q, k, v, is_causal=keys is None, enable_gqa=True
        )
        x = x + self.mix_heads(attended.transpose(1, 2).flatten(2))
        y: Tensor = x + self.feed_forward(x)
        return y


class Llama(nn.Module):
    turns: Tensor

    def __init__(self, layers: int = LAYERS) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(layers))
        self.head = nn.Sequential(nn.RMSNorm(WIDTH, 1e-5), nn.Linear(WIDTH, VOCABULARY, bias=False))
        speeds = _ROTARY_BASE ** -(torch.arange(HEAD) % (HEAD // 2) * 2 / HEAD)
        angles = torch.arange(_LONGEST).outer(speeds)
        self.register_buffer("turns", torch.stack((angles.cos(), angles.sin())))

    def forward(
        self, text: Tensor, targets: Tensor | None = None, cache: list[Tensor] | None = None
    ) -> Tensor:
        """The loss, or without `targets` the last token's logits. `cache` has each layer's keys
        and then its values.
        """
        end = cache[0].shape[2] if cache else text.shape[1]
        x, turns = self.tokens(text), self.turns[:, end - text.shape[1] : end]
        for i, block in enumerate(self.blocks):
            x = block(x, turns, *cache[2 * i : 2 * i + 2] if cache else (None, None))
        logits: Tensor = self.head(x[:, -1] if targets is None else x)
        if targets is None:
            return logits
        return functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten())
