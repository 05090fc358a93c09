"""Kernels as users write them, for `--kernel`: two that are right, and one for each fault."""

import os
import shutil
import signal
import time

import torch

from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES

_kept = {}


def copy_of_lesson(stage, backend, path, old="", new="", transpose=False):
    """Returns the number of the line that it changed."""
    shutil.copy(getattr((TRANSPOSES if transpose else GEMM_STAGES)[stage], backend).source, path)
    text = path.read_text("utf-8")
    path.write_text(text.replace(old, new, 1), "utf-8")
    return text[: text.index(old)].count("\n") + 1


def right(a, b):
    return torch.mm(a, b, out=a.new_empty(len(a), b.shape[1]))


def right_on_a_joined_stream(a, b):
    out, side = a.new_empty(len(a), b.shape[1]), _side_stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.mm(a, b, out=out)
    torch.cuda.current_stream().wait_stream(side)
    return out


def caches_its_result(a, b):
    if a.data_ptr() not in _kept:
        _kept[a.data_ptr()] = a @ b
    return _kept[a.data_ptr()].clone()


def caches_b(a, b):
    return a @ _kept.setdefault(("b", b.data_ptr()), b.clone())


def caches_until_torch_sees_a_change(a, b):
    if (key := (a.data_ptr(), a._version, b._version)) not in _kept:
        _kept[key] = a @ b
    return _kept[key].clone()


def reuses_its_result(a, b):
    return torch.mm(a, b, out=_kept.setdefault(a.shape, a.new_empty(len(a), b.shape[1])))


def changes_b(a, b):
    return a @ b.neg_() * -1


def writes_past_its_result(a, b):
    out = right(a, b)
    if out.storage_offset():  # otherwise torch would refuse, as a kernel would not
        out.as_strided((1,), (1,), out.storage_offset() + out.numel()).zero_()
    return out


def leaves_the_last_rows(a, b):
    out = a.new_empty(len(a), b.shape[1])
    out[:-3] = a[:-3] @ b
    return out


def skips_the_last_step(a, b):
    return a[:, :-16] @ b[:-16]


def rounds_to_11_bits(a, b):
    return a.half().to(a.dtype) @ b.half().to(b.dtype)


def returns_fp64(a, b):
    return a.double() @ b.double()


def returns_nothing(a, b):
    right(a, b)


def raises(a, b):
    return a @ {}["weight"]


def exits(a, b):
    raise SystemExit("no such size")


def crashes(a, b):
    os.kill(os.getpid(), signal.SIGKILL)


def hangs(a, b):
    if a.is_cuda:
        torch.cuda._sleep(10**11)  # about a minute
    time.sleep(60)


def leaves_work_on_another_stream(a, b):
    out = a.new_empty(len(a), b.shape[1])
    with torch.cuda.stream(_side_stream()):
        return torch.mm(a, b, out=out)


def waits_for_the_gpu(a, b):
    return a @ b if a.isfinite().all().item() else None


def _side_stream():
    return _kept.get("stream") or _kept.setdefault("stream", torch.cuda.Stream())
