"""Distributed training: keeping several processes in step. With one process, nothing here does anything."""

import os
import socket
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

from recbole_newsfb.data.log import folder_digest
from recbole_newsfb.errors import InputError
from recbole_newsfb.trainer.snapshot import names_a_place

# Settings that may differ between processes, besides the names of files and folders.
OWN_SETTINGS = {"process", "local_rank", "offset", "nproc", "ip", "device", "gpu_id", "state", "show_progress"}


def join(settings: dict[str, Any], backend: str) -> None:
    """Meet the other processes at the first one's address."""
    rank, size, address = settings["process"], settings["processes"], f"{settings['ip']}:{settings['port']}"
    if not 0 <= settings["offset"] <= size - settings["nproc"]:
        raise InputError(f"group_offset plus nproc must be within world_size, which is {size}. Check all three.")
    if size > settings["nproc"] and rank == settings["offset"]:
        print(f"Waiting for all {size} processes to meet at {address}", file=sys.stderr)
    try:
        ip, port, listener = socket.gethostbyname(settings["ip"]), int(settings["port"]), None
        if settings["ip"] in ("localhost", "127.0.0.1"):  # torch would listen on every interface, for anyone
            os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
            listener = None if rank else socket.create_server((ip, port)).detach()
        libuv = sys.platform != "win32"  # torch for Windows may be built without it
        store = dist.TCPStore(ip, port, size, is_master=rank == 0, master_listen_fd=listener, use_libuv=libuv)
    except (OSError, ValueError, OverflowError, dist.DistError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The processes cannot meet at {address}: {cause}. Check --ip and --port.") from None
    dist.init_process_group(backend, store=store, rank=rank, world_size=size)


def place() -> dict[str, int]:
    """This process's rank, and how many there are."""
    rank, size = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    return {"process": rank, "processes": size}


def check_alike(settings: dict[str, Any]) -> None:
    """Machines with other data or settings would hang, or mix their results silently."""
    if dist.is_initialized():
        shared = [key for key in settings if key not in OWN_SETTINGS and not names_a_place(key)]
        mine = {key: str(settings[key]) for key in shared} | {"their data": folder_digest(Path(settings["data_path"]))}
        first, *others = gather([mine])
        for key in sorted(key for theirs in others for key, _ in first.items() ^ theirs.items()):
            raise InputError(f"The machines differ in {key}. Give each the same files and settings.")


def share_state(model: nn.Module) -> None:
    """Give every process the first one's weights and saved buffers."""
    if dist.is_initialized():
        for tensor in model.state_dict().values():
            dist.broadcast(tensor, src=0)


def average_gradients(model: nn.Module) -> None:
    if not dist.is_initialized():
        return
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    grads = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    flat = torch.cat([grad.flatten() for grad in grads])  # one message, not one for each weight
    dist.all_reduce(flat)
    flat /= dist.get_world_size()
    for weight, grad in zip(weights, flat.split([weight.numel() for weight in weights]), strict=True):
        weight.grad = grad.view_as(weight)


def gather(parts: list[Any]) -> list[Any]:
    """Every process's parts. Metrics are computed on all of them together: coverage cannot be averaged."""
    if not dist.is_initialized():
        return parts
    everyone: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(everyone, parts)
    return [part for theirs in everyone for part in theirs]
