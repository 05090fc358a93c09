"""Element types, as users write them."""

import torch

from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES


def parse_dtype(text: str) -> torch.dtype:
    for dtype, name in DTYPE_NAMES.items():
        if text.lower() in (name, str(dtype).removeprefix("torch.")):
            return dtype
    raise ValueError(f"{text!r} is not one of {', '.join(DTYPE_NAMES.values())}")
