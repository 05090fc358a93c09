"""The kernels behind one back end's public functions, and the choice among them."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch

from ..plan import Config, Kernel, Plan
from ..plan.batches import LONGEST_GROUP
from ..plan.needs import GATED, TMA_TF32, Layouts, fusing
from ..problem import Device, Operand, Problem
from .copies import Pads, possible_pads, staged, with_copies
from .model import Candidates, CostModel, rounded_sizes
from .warp_cost import Loop
from .warp_model import WarpModel

REMEMBERED_CHOICES = 8192


class Route(NamedTuple):
    kernel: Kernel
    precisions: tuple[str, ...] = ("ieee", "split")
    suits: Callable[[Problem], bool] = lambda problem: True
    is_fallback: bool = False
    """It is weighed only against other fallbacks, if no route before those can serve."""

    def serves(self, problem: Problem, precision: str) -> bool:
        return (
            precision in self.precisions
            and problem.a.dtype in self.kernel.dtypes
            and problem.kind in self.kernel.needs.kinds
            and problem.is_gated == self.kernel.needs.gated
            and self.suits(problem)
        )


def split_precision_route(kernel: Kernel) -> Route:
    """Narrower terms would be mostly padding. With a shorter K, the tensor cores' truncation can
    err more than the CUDA cores' rounding.
    """
    return Route(kernel, ("split",), lambda x: min(x.m, x.n) >= 32 and x.k >= 512)


def split_k_route(kernel: Kernel) -> Route:
    """In calibration it never won with a larger result or a shorter K, and pricing takes time."""

    def suits(problem: Problem) -> bool:
        m, n, _ = rounded_sizes(problem)
        return m * n <= 3 << 20 and problem.k >= 512

    return Route(kernel, suits=suits)


def tf32_route(route: Route) -> Route:
    """Of a 16-bit kernel for Hopper, compiled for fp32. The TMA rounds as it loads."""
    kernel, swaps = route.kernel, route.kernel.name not in ("split_k", "workspace_split_k")

    def suits(x: Problem) -> bool:
        is_taken = x.k >= 8 and (swaps or x.b.transposed) and (not x.a.transposed or x.n >= 256)
        return is_taken and route.suits(x)

    needs = replace(fusing(TMA_TF32), takes_row_major_b=swaps)
    in_tf32 = replace(kernel, name=f"tf32_{kernel.name}", needs=needs)
    return route._replace(kernel=in_tf32, precisions=("tf32",), suits=suits)


def gated_route(kernel: Kernel, candidates: Candidates) -> Route:
    """Of a modelled kernel that can also multiply by two weights at once."""
    model = kernel.choose_config  # a kernel that could not be imported has none
    if isinstance(model, CostModel):
        model = replace(model, candidates=candidates)
    return Route(replace(kernel, name="gated", needs=GATED, choose_config=model))


def fitted_route(kernel: Kernel) -> Route:
    """Of a kernel that fits its tiles to the shape on any GPU."""
    return Route(replace(kernel, builds_on="fitted_tiles"))


def large_tile_route(kernel: Kernel, backend: str, *configs: Config) -> Route:
    """Of a kernel for fp32 that has few tiles. The cost model weighs it against the fitted one."""

    def fitting(problem: Problem, device: Device) -> Iterator[Config]:
        return (x for x in configs if x.pipeline_bytes(problem.itemsize) < device.shared_bytes)

    loop = Loop(stages_in_registers=int(backend == "triton"))
    model = WarpModel(f"{backend}.large_fp32", fitting, loop=loop)
    needs = replace(kernel.needs, kinds=("single matrices",))
    large = replace(
        kernel, name="large_fp32", builds_on=kernel.name, needs=needs, choose_config=model
    )
    return Route(large, suits=lambda x: x.m >= 32)  # its prices have hardly seen fewer rows


def batch_route(kernel: Kernel) -> Route:
    """Of a kernel for Hopper that is only for batches and groups."""
    return Route(kernel, suits=lambda x: max(x.m, x.k) <= LONGEST_GROUP)


class Activation(NamedTuple):
    """In torch's own operations, for what our kernels cannot do: to be traced or differentiated."""

    function: Callable[[torch.Tensor], torch.Tensor]
    derivative: Callable[[torch.Tensor, torch.Tensor], Any]
    """Of the incoming gradient and the preactivation."""
    takes_result: bool = False
    """The derivative does, in place of the preactivation, which then need not be kept."""


class _Prediction(NamedTuple):
    microseconds: float
    kernel: Kernel
    config: Config | None
    pads: Pads = ()
    takes_it_as_it_is: bool = False


@dataclass(frozen=True)
class Library:
    routes: Sequence[Route]
    """In order of preference."""
    pad: Kernel
    transpose: Kernel
    epilogue_gradient: Kernel
    quantize: Kernel
    activations: Mapping[str, Activation]
    """Those that the kernels know."""
    _warned_of: set[object] = field(default_factory=set, repr=False, compare=False)
    _fastest: dict[object, _Prediction] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def choose(
        self, problem: Problem, device: Device, precision: str = "ieee", *, will_run: bool
    ) -> Plan:
        """As `select`, among the kernels that the installed compiler can build."""
        plan = self.select(problem, device, precision)
        if not (reason := plan.kernel.why_broken(plan, will_run)):
            return plan
        fault = f"{plan.kernel.name}: {reason}"
        others = replace(self, routes=[x for x in self.routes if x.kernel is not plan.kernel])
        try:
            slower = others.choose(problem, device, precision, will_run=will_run)
        except ValueError as error:
            raise ValueError(f"{fault}; {error}") from None
        if plan.kernel.source not in self._warned_of:
            warnings.warn(
                f"{fault}. Falling back on a slower kernel.", RuntimeWarning, stacklevel=2
            )
            self._warned_of.add(plan.kernel.source)
        return replace(slower, fallback="; ".join(filter(None, (fault, slower.fallback))))

    def aligned_copy(self, x: Operand, copy: Operand, device: Device) -> Plan | None:
        """By our own kernel, if that can read `x` and they lie alike."""
        if x.transposed != copy.transposed or Layouts(transposed=True).why_not(x):
            return None
        return self.pad.plan(Problem((x.stored(),), copy.stored()), device)

    def select(self, problem: Problem, device: Device, precision: str = "ieee") -> Plan:
        """For a non-empty product in any layout. Takes the first route that can do it, or if a
        cost model knows that one, the fastest of those that it knows, with the padding that pays.
        """
        if problem.a.dtype != torch.float32:
            precision = "ieee"
        key = _neighbourhood(problem), device, precision
        if not (fastest := self._fastest.get(key)):
            fastest = self._search(problem, device, precision)
            if len(self._fastest) >= REMEMBERED_CHOICES:
                self.forget_choices()
            self._fastest[key] = fastest
        _, kernel, config, pads, takes_it_as_it_is = fastest
        if takes_it_as_it_is and config:  # the checks of its needs would take longer than all else
            return Plan(kernel, problem, config, device, *kernel.schedule(problem, config, device))
        plan = self.plan(kernel, problem, device, config, pads)
        if (plan.problem, plan.config) == (problem, config):
            self._fastest[key] = fastest._replace(takes_it_as_it_is=True)
        return plan

    def priced(self, prices: Mapping[str, Any]) -> "Library":
        """With these in place of the GPU's own."""

        def repriced(route: Route) -> Route:
            if isinstance(model := route.kernel.choose_config, CostModel):
                model = replace(model, own_prices=prices[model.name])
            return route._replace(kernel=replace(route.kernel, choose_config=model))

        return replace(self, routes=list(map(repriced, self.routes)))

    def forget_choices(self) -> None:
        self._fastest.clear()

    def _search(self, problem: Problem, device: Device, precision: str) -> _Prediction:
        refusal = "no kernel takes these inputs"
        fastest, rivals = None, None
        for route in (route for route in self.routes if route.serves(problem, precision)):
            kernel, kind = route.kernel, (type(route.kernel.choose_config), route.is_fallback)
            try:
                if fastest and kind != rivals:
                    continue
                if isinstance(model := kernel.choose_config, CostModel):
                    fastest, rivals = _faster(fastest, kernel, model, problem, device), kind
                else:
                    self.plan(kernel, problem, device)
                    return _Prediction(0, kernel, None)
            except ValueError as error:
                refusal = str(error)
        if not fastest:
            raise ValueError(refusal)  # the last route's, which is the most portable
        return fastest

    def plan(
        self,
        kernel: Kernel,
        problem: Problem,
        device: Device,
        config: Config | None = None,
        pads: Pads = (),
    ) -> Plan:
        """With the copies that this kernel needs, and those in `pads`."""
        plan = kernel.plan(staged(problem, kernel.needs, pads), device, config)
        return with_copies(plan, problem, self.pad, self.transpose)


def _faster(
    best: _Prediction | None, kernel: Kernel, model: CostModel, problem: Problem, device: Device
) -> _Prediction | None:
    """This kernel's best, with or without padding, or `best` if that is no slower."""
    plain = kernel.needs.accept(staged(problem, kernel.needs), device)
    for pads in possible_pads(plain):
        limit = best.microseconds if best else math.inf
        copying = model.padding(plain, pads, device) if any(pads) else 0
        if copying < limit / 4:  # the most that it can save
            padded = staged(problem, kernel.needs, pads) if any(pads) else plain
            if found := model.best(padded, device, limit - copying):
                best = _Prediction(copying + found[0], kernel, found[1], pads)
    return best


def _neighbourhood(problem: Problem) -> tuple[object, ...]:
    """Problems that share this get the same kernel and tiles, without another search."""
    layouts = (
        (x.dtype, x.transposed, x.offset, x.negated, x.batch, x.alignment if x.pitch else 0)
        for x in problem.operands
    )
    # A route's smallest sizes are multiples of 16, and copies of short rows follow their length.
    m = problem.m if problem.a.transposed or problem.m < 16 else problem.m % 16 == 0
    sizes = rounded_sizes(problem), m, min(problem.k, 512)
    return *sizes, problem.kind, *problem.epilogue.parts, *layouts
