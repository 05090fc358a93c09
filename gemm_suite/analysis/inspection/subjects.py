"""A stage on one problem: what `inspect` compiles, and `profile` runs."""

import difflib
import re
from dataclasses import dataclass
from pathlib import PurePath

import torch

from gemm_suite.registry.fused import with_bias_and_gelu
from gemm_suite.registry.problems import COUNT_IN_AN_EXAMPLE, example_of
from gemm_suite.registry.public import APIS
from gemm_suite.registry.stage import Stage
from gemm_suite.registry.stages import BEYOND, FUSED, GEMM_STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.plan import Kernel, Plan
from gemm_suite.triton_kernels.core.problem import ALL_NAMES, DTYPE_NAMES, Device, Problem

from ..naming import default_layout, problem_name
from ..runs import Key

_LIBRARY = {"matmul": "", "scaled_matmul": "block-wise scales", "grouped_matmul": "groups"}
"""In place of a stage: the kernel that a public function picks, and for which kind of problem."""
_FORMS = {
    "a batch": ("batched", "batched"),
    "groups": ("grouped", "grouped"),
    "tensor-wise scales": ("fp8", "tensorwise"),
    "tensor-wise scales with fast_accum": ("fp8_fast", "tensorwise_fast"),
    "block-wise scales": ("fp8", "blockwise"),
}
"""The benchmark's operation and layout for each kind."""
_SIDE = 4096


@dataclass(frozen=True)
class Subject:
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]

    @property
    def kind(self) -> str:
        """Empty for one 16-bit or fp32 product, and for a transpose."""
        is_beyond = self.name in BEYOND
        return BEYOND[self.name].cuda.needs.kinds[0] if is_beyond else _LIBRARY.get(self.name, "")

    @property
    def sizes(self) -> tuple[int, ...]:
        """The shape, after the count of a batch or of groups."""
        return (
            (COUNT_IN_AN_EXAMPLE, *self.shape) if self.op in ("batched", "grouped") else self.shape
        )

    @property
    def op(self) -> str:
        if self.kind:
            return _FORMS[self.kind][0]
        return "transpose" if len(self.shape) == 2 else "linear" if self.name in FUSED else "matmul"

    @property
    def stage(self) -> Stage | None:
        return find_stage(self.name, self.op == "transpose")

    @property
    def layout(self) -> str:
        if self.kind:
            return _FORMS[self.kind][1]
        fixed = {"transpose": "transpose", "linear": "gelu_tanh"}
        return fixed.get(self.op) or default_layout(DTYPE_NAMES[self.dtype])

    @property
    def title(self) -> str:
        return problem_name(ALL_NAMES[self.dtype], self.sizes, self.layout)

    def key(self, backend: str) -> Key:
        return Key(self.op, ALL_NAMES[self.dtype], self.sizes, self.layout, self.name, backend)

    @property
    def problem(self) -> Problem:
        m, n, *k = self.shape
        if self.op == "transpose":
            return Problem.transposition(m, n, self.dtype)
        if self.kind:
            return example_of(self.kind, (m, n, k[0]), self.dtype)
        if self.op == "linear":
            return with_bias_and_gelu(Problem.dense(m, n, k[0], self.dtype, layout="nt"))
        return Problem.dense(m, n, k[0], self.dtype, layout=self.layout)

    def plan(self, which: str | Kernel, device: Device) -> Plan:
        """With a back end's twin, or with another kernel in its place."""
        if isinstance(which, Kernel):
            return which.plan(self.problem, device)
        if not self.stage:
            return APIS[which].library.select(self.problem, device)
        twin: Kernel = getattr(self.stage, which)
        return twin.plan(self.problem, device)


def find_subject(
    name: str,
    device: Device,
    transpose: bool = False,
    dtype: torch.dtype | None = None,
    shape: tuple[int, ...] | None = None,
) -> Subject:
    """The dtype is by default the stage's first that can run."""
    dtypes = stage.cuda.dtypes if (stage := find_stage(name, transpose)) else DTYPE_NAMES
    if name == "scaled_matmul" or torch.float8_e4m3fn in dtypes:
        if dtype:
            raise ValueError(f"{name} takes e4m3: leave out --dtype")
        dtype = torch.float8_e4m3fn
    dtype = dtype or next(x for x in dtypes if x != torch.bfloat16 or device.capability >= 80)
    return Subject(name, dtype, shape or (_SIDE,) * (2 if transpose else 3))


def stage_name(text: str, transpose: bool) -> str:
    """From a name in any case, a number such as s13, or a lesson's file."""
    typed = re.sub(r"[-\s]+", "_", PurePath(text.strip().lower()).name)
    typed = re.sub(r"\.(cu|py)$", "", typed)
    if re.match(r"t\d", typed) and not transpose:
        raise ValueError(f"{text.strip()} is a transpose: add --transpose")
    name = re.sub(r"^[st]\d+_", "", typed)
    for each, stage in (TRANSPOSES if transpose else GEMM_STAGES).items():
        if re.fullmatch(re.sub(r"0?(\d+)_.*", r"0?\1", stage.cuda.source.stem), typed):
            name = each
    find_stage(name, transpose)
    return name


def find_stage(name: str, transpose: bool) -> Stage | None:
    """None for the library."""
    stages = TRANSPOSES if transpose else {**GEMM_STAGES, **dict.fromkeys(_LIBRARY)}
    if name in stages:
        return stages[name]
    if name in TRANSPOSES:
        raise ValueError(f"{name} is a transpose: add --transpose")
    close = difflib.get_close_matches(name, stages, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The stages are: {', '.join(stages)}"
    raise ValueError(f"there is no stage {name!r}. {hint}")
