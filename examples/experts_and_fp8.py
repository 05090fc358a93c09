"""A mixture-of-experts layer and an FP8 linear layer, beside torch's. It needs a Hopper GPU.

python -m examples.experts_and_fp8
"""

import functools
from collections.abc import Callable, Mapping
from types import ModuleType

import torch
from torch import Tensor
from torch.nn.functional import silu
from triton.testing import do_bench

import gemm_suite
import gemm_suite.triton_kernels

TOKENS, WIDTH, HIDDEN, EXPERTS, CHOSEN = 4096, 2048, 1408, 64, 4
BACKENDS = {"CUDA": gemm_suite, "Triton": gemm_suite.triton_kernels}


def experts(grouped_matmul: Callable[..., Tensor], x: Tensor, *weights: Tensor) -> Tensor:
    """Nothing here waits for the GPU, so it can be captured in a CUDA graph."""
    router, up, down = weights
    shares, chosen = (x @ router).softmax(-1).topk(CHOSEN)
    by_expert, order = chosen.flatten().sort(stable=True)
    every_expert = torch.arange(EXPERTS, device=x.device)
    offsets = torch.searchsorted(by_expert, every_expert, right=True, out_int32=True)

    hidden = silu(grouped_matmul(x[order // CHOSEN], up.mT, offsets))
    outputs = grouped_matmul(hidden, down.mT, offsets)[order.argsort()]
    return (outputs.view(-1, CHOSEN, WIDTH) * shares[..., None]).sum(1)


def fp8_linear(backend: ModuleType, x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    """With a scale for each token, and a weight that was quantized beforehand."""
    q, of_tokens = backend.quantize(x, (1, -1))
    y: Tensor = backend.scaled_matmul(q, weight, of_tokens, scale)
    return y


def torchs_fp8_linear(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    of_tokens = x.abs().amax(1, keepdim=True).float() / torch.finfo(weight.dtype).max
    q = (x / of_tokens).to(weight.dtype)
    return torch._scaled_mm(q, weight, of_tokens, scale, out_dtype=x.dtype)


def compare(title: str, layers: Mapping[str, Callable[[], Tensor]]) -> None:
    expected = layers["torch"]().float()
    for name, layer in layers.items():
        difference = (layer() - expected).norm() / expected.norm()
        print(f"{title:<8}{name:<8}{do_bench(layer):8.3f} ms, differs by {difference:.1e}")


def main() -> None:
    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, device="cuda", dtype=torch.bfloat16) / WIDTH**0.5

    x = normal(TOKENS, WIDTH) * WIDTH**0.5
    weights = normal(WIDTH, EXPERTS), normal(EXPERTS, HIDDEN, WIDTH), normal(EXPERTS, WIDTH, HIDDEN)
    products = {"torch": torch._grouped_mm} | {k: v.grouped_matmul for k, v in BACKENDS.items()}
    compare("experts", {k: functools.partial(experts, v, x, *weights) for k, v in products.items()})

    weight, scale = gemm_suite.quantize(normal(4 * WIDTH, WIDTH).T, (-1, 1))
    layers = {"torch": functools.partial(torch.compile(torchs_fp8_linear), x, weight, scale)}
    layers |= {k: functools.partial(fp8_linear, v, x, weight, scale) for k, v in BACKENDS.items()}
    compare("FP8", layers)


if __name__ == "__main__":
    main()
