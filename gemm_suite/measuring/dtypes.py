"""Element types, as users write them."""

import torch

from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES


def parse_dtype(text: str) -> torch.dtype:
    """By our name or any of torch's."""
    typed = text.strip().lower().removeprefix("torch.")
    for dtype, name in DTYPE_NAMES.items():
        if typed == name or vars(torch).get(typed) is dtype:
            return dtype
    raise ValueError(f"{text!r} is not one of {', '.join(DTYPE_NAMES.values())}")
