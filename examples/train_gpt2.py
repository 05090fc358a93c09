"""Trains GPT-2 (124M) from random weights with torch's linear layers and with ours, and compares.

python examples/train_gpt2.py
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

import gemm_suite
import gemm_suite.triton_kernels

VOCABULARY, WIDTH, HEADS, CONTEXT = 50257, 768, 12, 1024
TOLERANCE = 0.01
"""How far the loss may stray from torch's, as a share of it."""

LinearFunction = Callable[..., torch.Tensor]


def torch_linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, activation: str | None
) -> torch.Tensor:
    y = functional.linear(x, weight, bias)
    return functional.gelu(y, approximate="tanh") if activation else y


BACKENDS: dict[str, LinearFunction] = {
    "torch": torch_linear,
    "triton": gemm_suite.triton_kernels.linear,
    "cuda": gemm_suite.linear,
}


class Linear(nn.Linear):
    """All that a model needs to change."""

    def __init__(
        self, linear: LinearFunction, inputs: int, outputs: int, activation: str | None = None
    ) -> None:
        super().__init__(inputs, outputs)
        self.linear, self.activation = linear, activation

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.linear(x, self.weight, self.bias, activation=self.activation)


class Block(nn.Module):
    def __init__(self, linear: LinearFunction) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), Linear(linear, WIDTH, 3 * WIDTH))
        self.mix_heads = Linear(linear, WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            Linear(linear, WIDTH, 4 * WIDTH, activation="gelu_tanh"),
            Linear(linear, 4 * WIDTH, WIDTH),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix_heads(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class Gpt2(nn.Module):
    def __init__(self, linear: LinearFunction, layers: int) -> None:
        super().__init__()
        self.linear = linear
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(torch.empty(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(*(Block(linear) for _ in range(layers)), nn.LayerNorm(WIDTH))
        for parameter in self.parameters():
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=0.02)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        """The loss of predicting each next token."""
        hidden = self.blocks(self.tokens(text[:, :-1]) + self.positions)
        logits = self.linear(hidden, self.tokens.weight, None, activation=None)
        return functional.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())


def make_text(steps: int, batch: int) -> torch.Tensor:
    """Tokens with Zipf's frequencies, so that there is something to learn."""
    frequencies = 1 / torch.arange(1, VOCABULARY + 1, device="cuda")
    tokens = frequencies.multinomial(steps * batch * (CONTEXT + 1), replacement=True)
    return tokens.view(steps, batch, CONTEXT + 1)


def train(backend: str, compiled: bool, options: argparse.Namespace) -> tuple[list[float], float]:
    """Each step's loss, and the median seconds of a step."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = Gpt2(BACKENDS[backend], options.layers)
    if compiled:
        model.compile(fullgraph=True)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    losses, seconds = [], []
    for text in make_text(options.steps, options.batch):
        start = time.perf_counter()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(text)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())  # also waits for the GPU
        seconds.append(time.perf_counter() - start)
    return losses, statistics.median(seconds)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=positive, default=50)
    parser.add_argument("--batch", type=positive, default=8, help=f"sequences of {CONTEXT} tokens")
    parser.add_argument("--layers", type=positive, default=12)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("This example needs a CUDA GPU.")

    print(torch.cuda.get_device_name())
    print("mode      linear   first loss  last loss  largest gap  ms per step")
    gaps = []
    for mode in ("eager", "compiled"):
        curves = {}
        for backend in BACKENDS:
            losses, seconds = train(backend, mode == "compiled", options)
            curves[backend] = torch.tensor(losses)
            gaps.append(float((curves[backend] / curves["torch"] - 1).abs().max()))
            figures = f"{losses[0]:10.4f} {losses[-1]:10.4f} {gaps[-1]:12.3%} {seconds * 1e3:12.1f}"
            print(f"{mode:9} {backend:8} {figures}", flush=True)
    if not all(gap <= TOLERANCE for gap in gaps):
        sys.exit(f"A loss strayed more than {TOLERANCE:.0%} from torch's.")


if __name__ == "__main__":
    main()
