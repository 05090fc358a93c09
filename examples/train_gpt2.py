"""Trains GPT-2 (124M) from random weights with torch's linear layers and with ours, and compares.

python examples/train_gpt2.py
"""

import argparse
import statistics
import sys
import time

import torch

import gemm_suite
import gemm_suite.triton_kernels
from gemm_suite.measuring.models.gpt2 import CONTEXT, VOCABULARY, Gpt2

TOLERANCE = 0.01
"""How far the loss may stray from torch's, as a share of it."""
BACKENDS = {"torch": None, "triton": gemm_suite.triton_kernels, "cuda": gemm_suite}


def make_text(steps: int, batch: int) -> torch.Tensor:
    """Tokens with Zipf's frequencies, so that there is something to learn."""
    frequencies = 1 / torch.arange(1, VOCABULARY + 1, device="cuda")
    tokens = frequencies.multinomial(steps * batch * (CONTEXT + 1), replacement=True)
    return tokens.view(steps, batch, CONTEXT + 1)


def train(backend: str, compiled: bool, options: argparse.Namespace) -> tuple[list[float], float]:
    """Each step's loss, and the median seconds of a step."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = Gpt2(options.layers)  # of plain nn.Linear layers
    if package := BACKENDS[backend]:
        package.patch(model)  # all that a program needs to change
    if compiled:
        model.compile(fullgraph=True)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    losses, seconds = [], []
    for text in make_text(options.steps, options.batch):
        start = time.perf_counter()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(text[:, :-1], text[:, 1:])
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
