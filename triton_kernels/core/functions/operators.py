"""A back end's torch operators, which autograd records and `torch.compile` can trace."""

import re
from collections.abc import Callable
from typing import Any

import torch


class Operators:
    """Not `torch.library.custom_op`: its first call imports the compiler, which takes seconds."""

    def __init__(self, name: str) -> None:
        """Exported programs hold this name and the operators' schemas, so neither may change."""
        self._library = torch.library.Library(_free_namespace(name), "DEF")

    def define(
        self,
        schema: str,
        compute: Callable[..., object],
        allocate: Callable[..., object],
        backward: Callable[..., object],
        save: Callable[..., None] | None = None,
    ) -> Any:
        library = self._library
        name = library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        operator = getattr(getattr(torch.ops, library.ns), name).default
        library.impl(name, compute, "CompositeExplicitAutograd")
        torch.library.register_fake(operator, allocate, lib=library)
        torch.library.register_autograd(operator, backward, setup_context=save, lib=library)
        return operator


def _free_namespace(name: str) -> str:
    """Several copies of the package can be loaded at once, even under one name."""
    name = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    while hasattr(getattr(torch.ops, name), "matmul"):
        name += "_"
    return name
