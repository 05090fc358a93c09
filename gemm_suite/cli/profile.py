"""`gemm-suite profile`."""

import itertools
from collections.abc import Sequence

import torch
import typer

from gemm_suite.analysis.counters import Counters
from gemm_suite.analysis.inspection.architectures import architecture_of
from gemm_suite.analysis.inspection.twins import Twin
from gemm_suite.analysis.inspection.user_kernel import UserKernel
from gemm_suite.analysis.naming import BACKEND_NAMES, USER
from gemm_suite.measuring.profiling import target
from gemm_suite.measuring.profiling.ncu import ProfileError, find_ncu, run_ncu
from gemm_suite.triton_kernels.core.problem import describe_device

from .arguments import (
    DtypeOption,
    KernelOption,
    ShapeOption,
    StageArgument,
    TransposeOption,
    stage_or_kernel,
)
from .inspect import inspection_of, usable_twins
from .terminal import fail, print_side_by_side, with_progress

_TOP_STALLS = 3


def profile(
    stage: StageArgument = None,
    kernel: KernelOption = None,
    dtype: DtypeOption = None,
    shape: ShapeOption = "4096",
    transpose: TransposeOption = False,
) -> None:
    """Compare the counters of a stage's twins. Needs a GPU and ncu."""
    try:
        chosen = stage_or_kernel(stage, kernel, transpose)
        find_ncu()
    except (ProfileError, ValueError) as error:
        fail(str(error))
    if not torch.cuda.is_available():
        fail("profiling needs a CUDA GPU, and none was found. `gemm-suite inspect` needs none.")

    architecture = architecture_of(describe_device(torch.device("cuda", 0)))
    try:
        inspection = inspection_of(chosen, architecture, dtype, shape, transpose)
    except ValueError as error:
        fail(str(error))
    twins, columns = usable_twins(inspection), {}
    backends = dict.fromkeys([USER] * isinstance(chosen, UserKernel) + list(twins))
    for backend in with_progress(list(backends), "Checking and profiling"):
        try:
            which = str(chosen) if backend == USER else backend
            launches = run_ncu(target.command(which, inspection.subject))
            twin = twins.get(backend)
            columns[twin.heading(backend) if twin else BACKEND_NAMES[backend]] = _cells(
                twin, launches
            )
        except ProfileError as error:
            fail(str(error))
    gpu = torch.cuda.get_device_name(0)
    typer.echo(f"{inspection.name} on the {gpu}: {inspection.subject.title}")
    print_side_by_side(columns)
    typer.echo("One launch on an empty cache. For times, use the benchmark.")


def _cells(twin: Twin | None, launches: Sequence[Counters]) -> dict[str, str]:
    """Without a twin, they are those of the longest launch."""
    longest = max(launches, key=lambda launch: launch.figure("time, µs") or 0)
    name = twin.compiled.name if twin else longest.kernel
    main = next((launch for launch in launches if launch.kernel == name), None) if twin else longest
    if main is None:
        seen = ", ".join(launch.kernel for launch in launches)
        raise ProfileError(f"ncu did not see {name}, only {seen}")
    stalls = itertools.islice(main.stalls().items(), _TOP_STALLS)
    others = (f"{x.kernel}, {x.shown()['time, µs']} µs" for x in launches if x is not main)
    return {
        "config": twin.config if twin else name,
        **main.shown(),
        "top stalls": "\n".join(f"{reason} {share:.0%}" for reason, share in stalls),
        "other launches": "\n".join(others) or "none",
    }
