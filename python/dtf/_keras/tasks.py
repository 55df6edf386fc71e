"""Finds or starts the tasks that a model runs on."""

from __future__ import annotations

import contextlib
import ctypes
import ipaddress
import os
import socket
import uuid
from pathlib import Path
from typing import Any, Mapping

from dtf._library import Error, Handle, decode
from dtf.runtime import Session, Task

LINK_OPTIONS = {"tls", "insecure", "transport"}
TASK_OPTIONS = LINK_OPTIONS | {
    "listen", "inter_op_threads", "intra_op_threads", "instruction_set", "gpu_memory_limit", "cudnn",
}  # fmt: skip
OPTIONS = TASK_OPTIONS | {"cluster", "peer_timeout"}


def _only(options: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def _is_free_here(address: str) -> bool:
    """Whether it is this machine's, and nobody listens there."""
    try:
        family, _, _, _, place = socket.getaddrinfo(*_split(address), type=socket.SOCK_STREAM)[0]
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(place)
        return True
    except (OSError, ValueError):
        return False


def _is_loopback(address: str) -> bool:
    host = _split(address)[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _cluster_here(size: int) -> dict[str, list[str]]:
    with contextlib.ExitStack() as held:
        probes = [held.enter_context(socket.socket()) for _ in range(size)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        return {"worker": [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]}


def _members_of(cluster: Any) -> dict[str, str]:
    """The addresses by task, with the caller first."""
    handle, address = Handle("runtime", "task"), ctypes.c_char_p()
    handle.configure({"cluster": cluster})
    members: dict[str, str] = {}
    while True:
        name = handle.ask("member", len(members), address)
        if name is None:
            return members
        members[decode(name)] = decode(address.value or b"")


class Tasks:
    """A session with a namespace of its own, and the tasks that were started for it."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._own: list[Task] = []
        self.is_local = True
        cluster: Any = options.get("cluster")
        replicas = int(options.get("replicas") or 1)
        if hasattr(cluster, "as_dict"):
            cluster = cluster.as_dict()
        elif isinstance(cluster, (str, os.PathLike)):
            cluster = Path(cluster).read_bytes()
        elif cluster is None and replicas > 1 and not options.get("gpus"):
            cluster = _cluster_here(replicas)
        given = {"namespace": f"keras-{uuid.uuid4().hex}", **_only(options, {"peer_timeout"})}
        try:
            self.session = self._open(cluster, options, given)
        except BaseException:
            self._stop()
            raise
        job, _, index = decode(self.session._handle.ask("get", b"task")).rpartition(":")
        self.caller = f"/job:{job}/task:{index}/cpu:0"

    def _open(self, cluster: Any, options: Mapping[str, Any], given: dict[str, Any]) -> Session:
        own = _only(options, TASK_OPTIONS)
        members = _members_of(cluster) if cluster is not None else {}
        if not members:
            self._own.append(Task(**own))
            return Session(self._own[0], **given)
        caller, address = next(iter(members.items()))
        self.is_local = all(_is_free_here(a) and _is_loopback(a) for a in members.values())
        if not self.is_local and not _is_free_here(address) and "listen" not in options:
            return Session(address, **given, **_only(options, LINK_OPTIONS))
        if self.is_local:
            workers = max(sum(not name.startswith("ps:") for name in members), 1)
            share = max(len(os.sched_getaffinity(0)) // workers, 1)
            own = {"inter_op_threads": share, "intra_op_threads": share, **own}
        for name in members if self.is_local else [caller]:
            self._own.append(Task(cluster, name, **own))
        return Session(self._own[0], **given)

    def _stop(self) -> None:
        while self._own:
            self._own.pop().close()

    def close(self) -> None:
        # A task that is down holds nothing.
        with contextlib.suppress(Error):
            if not self.is_local:
                self.session.reset()
        self.session.close()
        self._stop()
