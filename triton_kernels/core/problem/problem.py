"""An operation without its data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch

from .operand import Operand


@dataclass(frozen=True)
class Epilogue:
    """What is fused into a product: C = activation(A @ B + bias) * up + residual. Absent parts
    are None.
    """

    bias: Operand | None = None
    activation: str | None = None
    preactivation: Operand | None = None
    """Where to keep the activation's input for the backward pass. It is laid out like C."""
    up: Operand | None = None
    """Laid out like C. A gated product computes it, and this is then where to keep it."""
    residual: Operand | None = None
    scale_a: Operand | None = None
    """This and the next: of a `ScaledProduct`."""
    scale_b: Operand | None = None

    @property
    def parts(self) -> list[str]:
        return [name for name, part in vars(self).items() if part is not None]

    @property
    def operands(self) -> dict[str, Operand]:
        return {name: part for name, part in vars(self).items() if type(part) is Operand}

    def constants(self) -> dict[str, object]:
        present = {flag: int(getattr(self, name) is not None) for name, flag in _FLAGS}
        return present | {"ACTIVATION": self.activation or "identity"}


_FLAGS = [(part.name, f"HAS_{part.name.upper()}") for part in fields(Epilogue)]


class Groups(NamedTuple):
    """They divide the rows of A and C, and each has its own B. Or they divide K, and each has its
    own C.
    """

    offsets: Operand
    """One row of int32: where each ends."""
    along_k: bool = False


@dataclass(frozen=True)
class Problem:
    """C (M×N) from A (M×K) and B (K×N). With one input, such as a transpose's, that is M×N. With
    a third, like B, the product is gated: the epilogue's `up` is A times that.
    """

    inputs: tuple[Operand, ...]
    c: Operand
    epilogue: Epilogue = Epilogue()
    groups: Groups | None = field(default=None, kw_only=True)

    @classmethod
    def dense(
        cls,
        m: int,
        n: int,
        k: int,
        dtype: torch.dtype,
        out_dtype: torch.dtype | None = None,
        layout: str = "nn",
    ) -> Self:
        """A product of contiguous matrices. In `layout`, a "t" stands for a transposed one."""
        a = Operand.dense("a", dtype, m, k, layout[0] == "t")
        b = Operand.dense("b", dtype, k, n, layout[1] == "t")
        return cls((a, b), Operand.dense("out", out_dtype or dtype, m, n))

    @classmethod
    def transposition(cls, rows: int, cols: int, dtype: torch.dtype) -> Self:
        return cls(
            (Operand.dense("x", dtype, rows, cols),), Operand.dense("out", dtype, cols, rows)
        )

    @cached_property
    def a(self) -> Operand:
        return self.inputs[0]

    @cached_property
    def b(self) -> Operand:
        return self.inputs[:2][-1]

    @property
    def is_gated(self) -> bool:
        return len(self.inputs) == 3

    @property
    def is_batch(self) -> bool:
        """Groups count as a batch of unequal products."""
        return bool(self.c.batch_dims or self.groups)

    @property
    def kind(self) -> str:
        """What a kernel must be written for, whatever the types and layouts."""
        if self.groups:
            return "groups along K" if self.groups.along_k else "groups"
        return "a batch" if self.c.batch_dims else "single matrices"

    @property
    def row_groups(self) -> int:
        return self.groups.offsets.cols if self.groups and not self.groups.along_k else 0

    @cached_property
    def m(self) -> int:
        return self.a.rows

    @cached_property
    def n(self) -> int:
        return self.b.cols

    @cached_property
    def k(self) -> int:
        return self.a.cols

    @cached_property
    def itemsize(self) -> int:
        """Of an input's element in shared memory."""
        return max(x.dtype.itemsize for x in self.inputs)

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return *self.inputs, self.c, *self.epilogue.operands.values()

    def with_operands(self, operands: Sequence[Operand]) -> Self:
        if tuple(operands) == self.operands:
            return self
        count = len(self.inputs)
        fused: dict[str, Any] = dict(
            zip(self.epilogue.operands, operands[count + 1 :], strict=True)
        )
        epilogue = replace(self.epilogue, **fused)
        return replace(self, inputs=tuple(operands[:count]), c=operands[count], epilogue=epilogue)

    def constants(self) -> dict[str, object]:
        """What a kernel is compiled for, under the names that kernels use."""
        layouts = {"A_TRANSPOSED": int(self.a.transposed), "B_TRANSPOSED": int(self.b.transposed)}
        kind = {
            "GATED": int(self.is_gated),
            "IS_BATCH": int(self.is_batch),
            "GROUPS_ROWS": int(self.row_groups > 0),
            "GROUPS_K": int(bool(self.groups and self.groups.along_k)),
        }
        return layouts | kind | self.epilogue.constants()


@dataclass(frozen=True)
class EpilogueGradient(Problem):
    """An epilogue run backwards. The one input is the gradient of its result, and C is that of its
    preactivation. Without an activation these are the same operand, and C is not written.
    """

    of_up: Operand | None = None
    of_bias: Operand | None = None
    """One row: the sums of C's columns."""

    @property
    def is_aligned(self) -> bool:
        return all(x.is_whole_vectors for x in self.operands)
