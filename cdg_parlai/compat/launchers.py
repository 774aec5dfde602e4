"""Makes ParlAI's launchers work with our agents, on CPUs, and under torchrun.

A spawned worker parses no flags, so it would never import its agent, which brings our training
loop. And the stock launchers know only CUDA and Slurm.
"""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from importlib import import_module
from typing import Any
from unittest import mock

import torch
from torch import distributed

from cdg_parlai.core.errors import CdgError

_THIS_MACHINE = "tcp://localhost:"
_LOOPBACK = "lo" if sys.platform == "linux" else "lo0"


def extend(stock: Any) -> None:
    """stock: `parlai.utils.distributed`, before anything has been imported from it."""
    on_gpus, under_slurm = stock.distributed_context, stock.slurm_distributed_context
    gather_through_cuda = stock.all_gather_list

    def worker(
        rank: int,
        opt: Any,
        rank_offset: int = 0,
        gpu: int | None = None,
        init_method: str = f"{_THIS_MACHINE}61337",
    ) -> AbstractContextManager[Any]:
        if name := import_module("parlai.core.params").get_model_name(opt):
            import_module("parlai.core.loader").load_agent_module(name)
        if torch.cuda.is_available() and not opt.get("no_cuda"):
            return on_gpus(rank, opt, rank_offset, gpu, init_method)
        return _on_cpus(stock, rank + rank_offset, deepcopy(opt), init_method)

    def scheduled_worker(opt: Any) -> AbstractContextManager[Any]:
        if not distributed.is_torchelastic_launched():
            return under_slurm(opt)
        opt["distributed_world_size"] = int(os.environ["WORLD_SIZE"])
        return worker(int(os.environ["RANK"]), opt, 0, int(os.environ["LOCAL_RANK"]), "env://")

    def gather(data: Any) -> list[Any]:
        if not (stock.is_distributed() and distributed.get_backend() == "gloo"):
            return gather_through_cuda(data)
        gathered = [None] * distributed.get_world_size()
        distributed.all_gather_object(gathered, data)
        return gathered

    stock.distributed_context, stock.slurm_distributed_context = worker, scheduled_worker
    stock.all_gather_list = gather


@contextmanager
def _on_cpus(stock: Any, rank: int, opt: Any, address: str) -> Iterator[Any]:
    opt["rank"], count = rank, opt["distributed_world_size"]
    if count < 1:
        raise CdgError(
            "without GPUs, say how many processes to run, as in --distributed-world-size 2"
        )
    meeting: dict[str, Any] = {"init_method": address}
    if address.startswith(_THIS_MACHINE):
        meeting = {"store": _loopback_store(int(address.removeprefix(_THIS_MACHINE)), rank, count)}
        os.environ.setdefault("GLOO_SOCKET_IFNAME", _LOOPBACK)
        torch.set_num_threads(max(1, torch.get_num_threads() // count))
    distributed.init_process_group("gloo", rank=rank, world_size=count, **meeting)
    is_quiet = rank > 0 and not opt.get("verbose")
    # The stock join only waits for every worker to end, and needs a GPU for that.
    no_join = mock.patch("parlai.utils.fsdp.fsdp_join", nullcontext)
    try:
        with stock.override_print(is_quiet, f"rank:{rank:3d} |" if rank else None), no_join:
            yield opt
        distributed.barrier()
    finally:
        distributed.destroy_process_group()


def _loopback_store(port: int, rank: int, count: int) -> Any:
    """Left to itself, the first worker would listen on every interface."""
    listener = socket.create_server(("127.0.0.1", port)).detach() if rank == 0 else None
    return distributed.TCPStore("127.0.0.1", port, count, rank == 0, master_listen_fd=listener)
