"""`make sanitize` excuses one false report, and nothing else."""

import pytest

from tests.sanitize import GLUON_PRODUCERS, handover_lines, is_clean

START, STOP = sorted(handover_lines(GLUON_PRODUCERS[0]))
IN_THE_LOOP = "s17_warp_specialized.py:47"


def race(first, *others):
    at = "access at gemm_warp_specialized+0xe0"
    lines = [f"Error: Race reported between Read {at}{first and f' in {first}'}"]
    lines += [f"    and Write {at}{place and f' in {place}'} [3 hazards]" for place in others]
    return "".join(f"========= {line}\n" for line in lines)


def summary(count):
    return f"========= RACECHECK SUMMARY: {count} hazards displayed ({count} errors, 0 warnings)\n"


@pytest.mark.parametrize(
    "log",
    ["========= ERROR SUMMARY: 0 errors\n", summary(0), race(START, START, STOP) + summary(1)],
)
def test_passes(log):
    assert is_clean(log)


@pytest.mark.parametrize(
    "log",
    [
        "========= COMPUTE-SANITIZER\n",
        "========= ERROR SUMMARY: 2 errors\n",
        race(START, STOP, IN_THE_LOOP) + summary(1),
        race(START, STOP) + race(IN_THE_LOOP, START) + summary(2),
        race("", "") + summary(1),  # the CUDA twin, which has no line numbers
        race(START, STOP) + summary(2),
    ],
)
def test_fails(log):
    assert not is_clean(log)
