"""The public functions, over the kernels of either back end."""

import re

import torch

from ..select.library import Library
from .linear import Linear
from .matmul import Matmul
from .transpose import Transpose


class Api:
    """Pickles name this object and its functions, and exported programs name its operators."""

    def __init__(self, module: str, library: Library) -> None:
        """`module` must keep this object as `API`."""
        self.__module__, self.library = module, library
        self.operators = torch.library.Library(_free_namespace(module.removesuffix(".api")), "DEF")
        self.matmul_op, self.linear_op = Matmul(self), Linear(self)
        self.transpose_op = Transpose(self)
        self.matmul, self.explain = self.matmul_op.matmul, self.matmul_op.explain
        self.linear, self.transpose = self.linear_op.linear, self.transpose_op.transpose

    def __reduce__(self) -> str:
        return "API"


def _free_namespace(name: str) -> str:
    """Several copies of the package can be loaded at once, even under one name."""
    name = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    while hasattr(getattr(torch.ops, name), "matmul"):
        name += "_"
    return name
