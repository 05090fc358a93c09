"""The jobs: a model, and the step of it that is timed."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from . import gpt2, llama

_CACHED_TOKENS = 1024


@dataclass
class Step:
    run: Callable[[], object]
    """What is timed."""
    results: Callable[[], dict[str, Tensor]]
    """What is checked. It does the step's work without a graph, and changes no weight."""


@dataclass(frozen=True)
class Job:
    """All that is random follows torch's seed."""

    make_model: Callable[[int], nn.Module]
    layers: int
    make_step: Callable[[nn.Module], Step]


def _training(model: nn.Module, batch: int, length: int, vocabulary: int) -> Step:
    """With fused AdamW. An fp32 model runs under bf16 autocast."""
    text, targets = torch.randint(vocabulary, (2, batch, length), device="cuda")
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, lr=1e-5, fused=True)

    def loss() -> Any:
        with torch.autocast("cuda", torch.bfloat16, enabled=parameters[0].dtype == torch.float32):
            return model(text, targets)

    def run() -> None:
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    def results() -> dict[str, Tensor]:
        gradients = torch.autograd.grad(value := loss(), parameters)
        return {"loss": value.detach(), "gradients": torch.cat([x.flatten() for x in gradients])}

    return Step(run, results)


def _inference(model: nn.Module, text: Tensor, **options: Any) -> Step:
    @torch.no_grad()
    def run() -> Any:
        return model(text, **options)

    return Step(run, lambda: {"logits": run()})


def _prefill(model: nn.Module) -> Step:
    return _inference(model, torch.randint(llama.VOCABULARY, (1, 4096), device="cuda"))


def _decoding(model: Any, sequences: int, in_graph: bool) -> Step:
    shape = sequences, llama.KEY_HEADS, _CACHED_TOKENS, llama.HEAD
    cache = [torch.randn(shape, device="cuda").bfloat16() for _ in range(2 * len(model.blocks))]
    text = torch.randint(llama.VOCABULARY, (sequences, 1), device="cuda")
    step = _inference(model, text, cache=cache)
    if not in_graph:
        return step
    step.run()  # a capture cannot compile
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        logits: Any = step.run()

    def results() -> dict[str, Tensor]:
        eager = step.results()
        logits.zero_()
        graph.replay()
        return {**eager, "replayed logits": logits.clone()}

    return Step(graph.replay, results)


def _gpt2(vocabulary: int) -> Job:
    step = functools.partial(_training, batch=8, length=gpt2.CONTEXT, vocabulary=gpt2.VOCABULARY)
    return Job(lambda layers: gpt2.Gpt2(layers, vocabulary), gpt2.LAYERS, step)


def _llama(make_step: Callable[..., Step], **options: object) -> Job:
    step = functools.partial(make_step, **options)
    return Job(lambda layers: llama.Llama(layers).bfloat16(), llama.LAYERS, step)


JOBS = {
    "gpt2-train": _gpt2(gpt2.VOCABULARY),
    "gpt2-train-padded": _gpt2(50304),
    "llama-prefill": _llama(_prefill),
    "llama-train": _llama(_training, batch=1, length=4096, vocabulary=llama.VOCABULARY),
    "llama-decode-1": _llama(_decoding, sequences=1, in_graph=True),
    "llama-decode-16": _llama(_decoding, sequences=16, in_graph=True),
    "llama-decode-1-no-graph": _llama(_decoding, sequences=1, in_graph=False),
}
