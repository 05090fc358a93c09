"""The public functions, over the kernels of either back end."""

import functools
import re
from typing import TypeVar

import torch

from ..select.library import Library
from .gated_linear import GatedLinear
from .gradients import Gradients
from .grouped_matmul import GroupedMatmul, MatmulOverGroups
from .linear import Linear, LinearResult
from .matmul import Matmul
from .patch import patch
from .pieces import backward_in_pieces
from .quantize import Quantize
from .scaled_matmul import ScaledMatmul
from .transpose import Transpose

Model = TypeVar("Model", bound=torch.nn.Module)


class Api:
    """Pickles name this object and its functions, and exported programs name its operators."""

    def __init__(self, module: str, library: Library) -> None:
        """`module` must keep this object as `API`."""
        self.__module__, self.library = module, library
        self.operators = torch.library.Library(_free_namespace(module.removesuffix(".api")), "DEF")
        self.matmul_op, self.transpose_op = Matmul(self), Transpose(self)
        self.linear_op, self.gated_linear_op = Linear(self), GatedLinear(self)
        self.linear_result_op, self.gradients_op = LinearResult(self), Gradients(self)
        self.grouped_matmul_op = GroupedMatmul(self)
        self.matmul_over_groups_op = MatmulOverGroups(self)
        self.scaled_matmul_op, self.quantize_op = ScaledMatmul(self), Quantize(self)
        self.backward_in_pieces = functools.partial(backward_in_pieces, self)
        self.matmul, self.explain = self.matmul_op.matmul, self.matmul_op.explain
        self.linear, self.gated_linear = self.linear_op.linear, self.gated_linear_op.gated_linear
        self.transpose, self.quantize = self.transpose_op.transpose, self.quantize_op.quantize
        self.grouped_matmul = self.grouped_matmul_op.grouped_matmul
        self.scaled_matmul = self.scaled_matmul_op.scaled_matmul

    def patch(self, model: Model) -> Model:
        """Moves the model's linear layers onto this back end, in place, and returns it.

        What it computes, its parameters and its hooks stay as they are. docs/models.md says which
        layers are moved, and which are fused.
        """
        patch(model, self)
        return model

    def __reduce__(self) -> str:
        return "API"


def _free_namespace(name: str) -> str:
    """Several copies of the package can be loaded at once, even under one name."""
    name = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    while hasattr(getattr(torch.ops, name), "matmul"):
        name += "_"
    return name
