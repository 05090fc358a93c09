"""What each drawing shows, worked out from the stages' configs, code and records."""

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.analysis.inspection.subjects import find_subject
from gemm_suite.analysis.peak import peak_flops
from gemm_suite.analysis.recorded import recorded_counters, recorded_run
from gemm_suite.registry.stages import STAGES
from gemm_suite.registry.steps import CUBE, STEPS
from gemm_suite.triton_kernels.core.plan import Plan
from gemm_suite.triton_kernels.core.problem import ceil_div

from . import on_host

Span = tuple[str, str, float, float, str]
"""On a timeline: its track, its kind, its start, its end and its label."""

Points = dict[tuple[int, str], tuple[float, ...]]
"""By a stage's number and name."""

WARP, PASS_BYTES = 32, 128
_TRAFFIC = "DRAM traffic, MB", "shared memory passes, M"
_LATENCY, _STEPS = 1.5, 6


def _plan(name: str, shape: tuple[int, ...] = CUBE) -> Plan:
    return find_subject(name, H100, shape=shape).plan("cuda", H100)


def tiling() -> tuple[int, int, int]:
    config = _plan("register_tile_2d").config
    return config.bm, config.bn, config.bk


def warps_elements() -> dict[str, list[tuple[int, int]]]:
    """Of C, for the first warp."""
    tall, wide = _plan("naive").config, _plan("coalesced").config
    return {
        "naive": [divmod(lane, tall.bm)[::-1] for lane in range(WARP)],
        "coalesced": [divmod(lane, wide.bn) for lane in range(WARP)],
    }


def thread_tiles() -> dict[str, tuple[int, int]]:
    def elements(name: str) -> int:
        config = _plan(name).config
        return config.bm * config.bn // (WARP * config.warps)

    columns = {name: (elements(name), 1) for name in ("shared_tiling", "register_tile_1d")}
    later = "register_tile_2d", "vectorized", "warp_tiled"
    return columns | {name: (8, elements(name) // 8) for name in later}


def banks() -> dict[str, list[list[int]]]:
    """For each row of a slab, the position of each of its 16-byte chunks."""
    return {
        "plain": [list(range(8)) for _ in range(8)],
        "swizzled": [
            [on_host.swizzled_index(row, 8 * chunk) % 64 // 8 for chunk in range(8)]
            for row in range(8)
        ],
    }


def pipelines() -> dict[str, list[Span]]:
    """A step multiplies for one unit of time. A slot loads as soon as it is free."""
    found = {}
    for name in ("swizzled_shared", "double_buffered", "multistage"):
        slots, ends = _plan(name).config.stages, [0.0]
        spans: list[Span] = []
        for step in range(_STEPS):
            freed = ends[max(step + 1 - slots, 0)]
            start = max(ends[-1], freed + _LATENCY)
            ends.append(start + 1)
            spans.append((f"slot {step % slots}", "load", freed, freed + _LATENCY, str(step)))
            spans.append(("tensor cores", "multiply", start, start + 1, str(step)))
        found[f"{name}: {slots} slot{'s' * (slots > 1)}"] = spans
    return found


def tiles_in_turn() -> dict[str, list[Span]]:
    """Three tiles on one SM. The times only illustrate."""
    fill, multiply, store = 1.0, 4.0, 1.0
    found = {}
    for name, gap in (("warp_specialized", store + fill), ("persistent", store)):
        spans: list[Span] = []
        for tile in range(3):
            start, label = fill + tile * (multiply + gap), f"tile {tile}"
            end = start + multiply
            spans.append(("producer", "load", start - fill, end - fill, label))
            spans.append(("consumers", "multiply", start, end, label))
            spans.append(("consumers", "store", end, end + store, ""))
        found[name] = spans
    return found


def tile_orders() -> dict[str, tuple[list[tuple[int, int]], int, int, int]]:
    """Each stage's tiles in order, its BM and BN, and the tiles in a wave."""
    found = {}
    for order, name in enumerate(("multistage", "swizzled_order", "hilbert_order")):
        plan = _plan(name, STEPS["swizzled_order"].shape)
        config = plan.config
        tiles = on_host.walk(order, *config.grid(plan.problem), config.group_m)
        found[name] = tiles, config.bm, config.bn, H100.sm_count
    return found


def waves() -> dict[str, list[tuple[int, float, float]]]:
    """Each wave's SMs, start and end, where a tile of `persistent` takes one unit of time."""
    shape, sms = STEPS["stream_k"].shape, H100.sm_count
    unit, found = _plan("persistent", shape).config, {}
    for name in ("persistent", "stream_k", "fitted_tiles"):
        plan = _plan(name, shape)
        config, tiles = plan.config, plan.config.tile_count(plan.problem)
        each = config.bm * config.bn / (unit.bm * unit.bn)
        own = [
            (min(sms, tiles - i * sms), i * each, (i + 1) * each)
            for i in range(ceil_div(tiles, sms))
        ]
        if name == "stream_k":
            (leftover, start, _), sharers = own.pop(), plan.workspace[0].rows
            own.append((sharers, start, start + each * leftover / sharers))
        found[f"{name}: {tiles} tiles of {config.bm}×{config.bn}"] = own
    return found


def roofline() -> tuple[dict[str, float], dict[str, float], Points]:
    """The peaks in TFLOP/s, the bandwidths in TB/s, and for each CUDA stage at 4096³ its TFLOP/s
    and its FLOPs for each byte of those memories.
    """
    run = recorded_run()
    stages: Points = {}
    for number, name in enumerate(list(STAGES)[: list(STAGES).index("persistent") + 1], 1):
        key = find_subject(name, H100).key("cuda")
        if counters := recorded_counters().get(key.id):
            dram, passes = (counters.figure(x) or 0 for x in _TRAFFIC)
            shared = key.flops / (passes * 1e6 * PASS_BYTES) if passes > 1 else 0
            stages[number, name] = (
                key.work / run.timings[key].seconds,
                key.flops / (dram * 1e6),
                shared,
            )
    copy = max(x.bytes / timing.seconds for x, timing in run.timings.items() if x.stage == "copy")
    clock = (run.gpu.max_sm_clock_mhz or 0) * 1e6
    peaks = {x: (peak_flops(run.gpu, x) or 0) / 1e12 for x in ("fp32", "bf16")}
    rates = {"DRAM": copy / 1e12, "shared memory": run.gpu.sm_count * PASS_BYTES * clock / 1e12}
    return peaks, rates, stages
