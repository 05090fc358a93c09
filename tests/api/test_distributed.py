"""DDP, FSDP2 and tensor parallelism. Two ranks use the stand-in; a GPU has a world of one."""

import copy

import pytest
import torch
from torch import distributed, nn
from torch.nn import functional

from tests.api import stand_in
from tests.api.conftest import Backend
from tests.api.recorder import Recorder
from tests.api.test_patch import Mlp
from tests.marks import exhaustive
from tests.operands import assert_near


def data_parallel(model, mesh):
    return nn.parallel.DistributedDataParallel(model)


def fully_sharded(model, mesh):
    from torch.distributed.fsdp import fully_shard

    fully_shard(model[0], mesh=mesh)
    return fully_shard(model, mesh=mesh)


def tensor_parallel(model, mesh):
    from torch.distributed.tensor import parallel

    by_columns, by_rows = parallel.ColwiseParallel, parallel.RowwiseParallel
    styles = {"*.gate": by_columns(), "*.up": by_columns(), "*.down": by_rows()}
    return parallel.parallelize_module(model, mesh, styles)


def whole(x):
    return x.full_tensor() if hasattr(x, "full_tensor") else x


def check_every_way(api, rank, ranks, folder):
    backend = "nccl" if api.device == "cuda" else "gloo"
    distributed.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=ranks)
    try:
        mesh = distributed.init_device_mesh(api.device, (ranks,))
        for wrap in (data_parallel, fully_sharded, tensor_parallel):
            check_training(api, mesh, wrap, compiles=False)
        check_training(api, mesh, tensor_parallel, compiles=True)
        check_dtensors(api, mesh)
    finally:
        distributed.destroy_process_group()


def check_training(api, mesh, wrap, compiles):
    torch.manual_seed(0)  # all ranks get the same batch, so their mean is one rank's gradient
    model = nn.Sequential(Mlp(), Mlp(bias=True), nn.Tanh()).to(api.device)
    exact, x = copy.deepcopy(model).double(), api.normal(2, 5, 16, dtype=torch.float32)
    wrapped = wrap(api.patch(model), mesh)
    if compiles:
        wrapped = torch.compile(wrapped, backend="aot_eager", fullgraph=True)
    for _ in range(2):
        results = wrapped(x), exact(x.double())
        assert_near(*results)
        for result in results:
            result.square().sum().backward()
    for ours, theirs in zip(model.parameters(), exact.parameters(), strict=True):
        assert_near(whole(ours.grad), theirs.grad)
    with torch.no_grad(), Recorder() as recorder:
        model(x)
    assert not {"mm", "addmm"} & {name for name, _ in recorder.calls}


def check_dtensors(api, mesh):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    x, w, bias = (api.normal(*s, dtype=torch.float32) for s in ((6, 16), (16, 16), (16,)))
    for placements in ((Shard(0), Replicate()), (Replicate(), Shard(0)), (Shard(1), Shard(1))):
        parts = zip((x, w, bias), (*placements, Replicate()), strict=True)
        dx, dw, dbias = (distribute_tensor(each, mesh, [place]) for each, place in parts)
        ours = api.linear(dx, dw, dbias, activation="gelu", residual=dx)
        assert_near(whole(ours), functional.gelu(functional.linear(x, w, bias).double()) + x)
        assert_near(whole(api.gated_linear(dx, dw, dw)), functional.silu(x @ w.T) * (x @ w.T))

    a, b = (api.normal(*s, dtype=torch.float32) for s in ((4, 2, 6, 8), (2, 8, 6)))
    for of_a, of_b in ((Shard(0), Replicate()), (Shard(1), Shard(0)), (Shard(3), Shard(1))):
        product = api.matmul(distribute_tensor(a, mesh, [of_a]), distribute_tensor(b, mesh, [of_b]))
        assert_near(whole(product), a.double() @ b.double())


def test_one_rank(gpu_api, tmp_path):
    check_every_way(gpu_api, 0, 1, tmp_path)


def as_a_rank(rank, folder):
    stand_in.pretend_the_cpu_is_a_gpu(pytest.MonkeyPatch())
    check_every_way(Backend(stand_in.API, "cpu"), rank, 2, folder)


@exhaustive
def test_two_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(as_a_rank, (tmp_path,), nprocs=2)
