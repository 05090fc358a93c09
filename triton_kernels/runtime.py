"""Triton functions as kernels. Planning and compiling a call need no GPU."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import triton
from triton.language import constexpr
from triton.runtime.errors import OutOfResources

from .core.functions.standalone import StandaloneMatmul, StandaloneTranspose
from .core.launch import Binding, Tensors, current_device, raw_stream
from .core.plan import ChooseConfig, Kernel, Plan
from .core.plan.needs import DATA_MOVEMENT, Needs
from .core.plan.plan import Scheduler
from .core.plan.schedules import data_parallel
from .core.problem import Device, Operand
from .include.matrix import Matrix
from .include.tma import Descriptor, round_to_tf32, set_stored_rows
from .packed_launch import Packer, leaves_of
from .releases import is_tested, why_broken

_loaded: set[object] = set()
"""From 3.8, Triton unloads a kernel once it is collected. A CUDA graph may still hold it."""
_packers: dict[tuple[object, ...], Packer | None] = {}


@dataclass(frozen=True)
class TritonCall:
    function: Any
    programs: int
    arguments: tuple[Any, ...]
    options: Mapping[str, object]
    device: Device
    rounds_to_tf32: bool = False
    """As its descriptors load."""
    cluster: int = 1
    """So many programs start as one cluster, in one GPC. They are not told of it."""

    def compile(self) -> Any:
        return self._compiled_for(_resolved(self.arguments, _Pointer))

    def _compiled_for(self, arguments: tuple[object, ...]) -> Any:
        kernel = self.function.warmup(*arguments, grid=(self.programs,), **self._all_options())
        if self.rounds_to_tf32:
            round_to_tf32(kernel.metadata.tensordesc_meta)
        if self._has_own_boxes:
            descriptors = (x for x in self.arguments if isinstance(x, Descriptor))
            set_stored_rows(kernel.metadata.tensordesc_meta, descriptors)
        return kernel

    @property
    def _has_own_boxes(self) -> bool:
        return any(isinstance(x, Descriptor) and x.stored_rows for x in self.arguments)

    def run(self, tensors: Tensors) -> None:
        arguments = _resolved(self.arguments, lambda x: tensors[x.name])
        try:
            if self.cluster == 1 and not self.rounds_to_tf32 and not self._has_own_boxes:
                self.function[(self.programs,)](*arguments, **self._all_options())
            else:
                self._starter(arguments)(raw_stream(current_device()))
        except OutOfResources as error:
            raise ValueError(str(error)) from error

    def bind(self) -> Binding:
        """Packed, unless this Triton is untested, or passes arguments in some other way."""
        leaves = list(leaves_of(self.arguments))
        key = self.function.fn, current_device(), self.device.capability, *self.options.values()
        if (key := (*key, *map(_specialization, leaves))) not in _packers:
            _packers[key] = self._packer() if is_tested() else None
        if not (packer := _packers[key]):
            return self._bind_to_tritons_launcher()
        setters, start = packer.bind(leaves, self.programs, self.cluster, self.rounds_to_tf32)
        hooks = triton.knobs.runtime

        def start_and_tell(stream: int) -> None:
            if not getattr(hooks.launch_enter_hook, "calls", hooks.launch_enter_hook):
                start(stream)
                return
            about = packer.kernel.launch_metadata((self.programs, 1, 1), stream)  # for a profiler
            hooks.launch_enter_hook(about)
            start(stream)
            if hooks.launch_exit_hook:
                hooks.launch_exit_hook(about)

        return Binding(setters, start_and_tell)

    def _packer(self) -> Packer | None:
        try:
            return Packer(_load(self.compile()))
        except TypeError:
            return None

    def _bind_to_tritons_launcher(self) -> Binding:
        pointers: dict[str, _Pointer] = {}
        resolved = _resolved(self.arguments, lambda x: pointers.setdefault(x.name, _Pointer(x)))
        setters = [(name, functools.partial(setattr, x, "address")) for name, x in pointers.items()]
        return Binding(setters, self._starter(resolved))

    def _starter(self, resolved: tuple[object, ...]) -> Callable[[int], None]:
        """Calling the compiled kernel skips Triton's search for it, most of a launch's cost."""
        kernel, hooks = _load(self._compiled_for(resolved)), triton.knobs.runtime
        arguments = *resolved, *self._constants()
        grid, shape = (self.programs // self.cluster, 1, 1), kernel.packed_metadata
        if self.cluster > 1:  # `num_ctas` would also spread each program over the cluster
            warps, _, shared_bytes = shape
            shape = warps, self.cluster, shared_bytes

        def start(stream: int) -> None:
            about = kernel.launch_metadata(grid, stream, *arguments)
            told = about, hooks.launch_enter_hook, hooks.launch_exit_hook
            kernel.run(*grid, stream, kernel.function, shape, *told, *arguments)

        return start

    def _constants(self) -> list[object]:
        return [self.options[name] for name in self.function.arg_names[len(self.arguments) :]]

    def _all_options(self) -> dict[str, object]:
        # An older target than the GPU's own also runs. Triton 3.10 fuses no FMA unless asked.
        return {**self.options, "arch": f"sm{self.device.capability}", "enable_fp_fusion": True}


def _load(kernel: Any) -> Any:
    kernel[1, 1, 1]  # makes a launcher, and so loads it
    _loaded.add(kernel)
    return kernel


def _specialization(argument: Any) -> object:
    """All that a tested Triton can compile a kernel differently for."""
    if isinstance(argument, int):
        return argument == 1, argument % 16 == 0, argument < 2**31
    if isinstance(argument, Operand):
        return argument.dtype, argument.offset
    if isinstance(argument, Descriptor):
        return (
            argument.operand.dtype,
            argument.operand.transposed,
            argument.box,
            argument.make,
            argument.view,
        )
    return getattr(argument, "value", argument)  # of a constexpr


class _Pointer:
    """As much of a tensor as Triton asks for."""

    def __init__(self, operand: Operand) -> None:
        self.dtype, self.address = operand.dtype, operand.offset

    def data_ptr(self) -> int:
        return self.address


_HOLDERS = tuple, Descriptor


def _resolved(argument: Any, pointer_to: Callable[[Operand], object]) -> Any:
    if isinstance(argument, Operand):
        return pointer_to(argument)
    if isinstance(argument, Descriptor):
        return argument.over(pointer_to(argument.operand))
    if isinstance(argument, tuple):
        parts = [_resolved(x, pointer_to) if isinstance(x, _HOLDERS) else x for x in argument]
        return getattr(argument, "_make", tuple)(parts)
    return argument


class _Constants(str):
    """Attributes on a string, because Triton hashes a constant, makes a name from how it prints,
    and gives it to a user's compile hooks as JSON.
    """

    def __new__(cls, values: tuple[tuple[str, object], ...]) -> Self:
        self = super().__new__(cls, "_".join(str(value) for _, value in values))
        vars(self).update({name: constexpr(value) for name, value in values})
        return self

    def __repr__(self) -> str:
        return str(self)


_as_one = functools.cache(_Constants)


def call(
    function: Any, plan: Plan, *arguments: object, blocks: int = 0, **changes: Any
) -> TritonCall:
    """The function takes `arguments`, then whichever of the plan's constants it names. One that
    hands them on to several roles takes them all as one, `C`.
    """
    constants: dict[str, Any] = plan.constants() | changes
    constants["C"] = _as_one(tuple(constants.items()))
    options = {name: constants[name] for name in function.arg_names if name in constants}
    options |= {
        "num_warps": constants["WARPS"],
        "num_stages": constants["STAGES"],
        "num_ctas": constants["CLUSTER_M"],
        "launch_pdl": bool(constants["DEPENDENT_LAUNCH"]),
    }
    programs = (blocks or plan.blocks) // constants["CLUSTER_M"]
    return TritonCall(
        function, programs, arguments, options, plan.device, plan.kernel.needs.rounds_to_tf32
    )


def matrices(plan: Plan) -> tuple[Matrix, ...]:
    return tuple(map(Matrix.of, plan.problem.operands))


def triton_kernel(
    function: Any,
    needs: Needs,
    choose_config: ChooseConfig,
    arguments: Callable[[Plan], Sequence[object]] = matrices,
    schedule: Scheduler = data_parallel,
    calls: Callable[[Plan], Sequence[TritonCall]] | None = None,
    name: str = "",
) -> Kernel:
    """`calls` replaces `arguments` where one call with the plan's constants will not do."""
    return Kernel(
        name or function.__name__.removeprefix("gemm_").removeprefix("transpose_"),
        Path(inspect.getfile(function.fn)),
        needs,
        choose_config,
        calls or (lambda plan: [call(function, plan, *arguments(plan))]),
        schedule,
        why_broken,
    )


def gemm_stage(*kernel: Any, **options: Any) -> StandaloneMatmul[Kernel]:
    """Takes the arguments of `triton_kernel`."""
    return StandaloneMatmul(triton_kernel(*kernel, **options))


def transpose_stage(function: Any, choose_config: ChooseConfig) -> StandaloneTranspose[Kernel]:
    return StandaloneTranspose(triton_kernel(function, DATA_MOVEMENT, choose_config))
