"""The packed dtf-run, and runs of bundles with it."""

import contextlib
import gzip
import json
import os
import shutil
import socket
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .plan import Check
from .processes import Deadline, Log, Process


@dataclass
class Run:
    # The one that ran the program comes first, and then any tasks.
    processes: list[Process]
    # From the --gpu-report of each task.
    gpus: list[list[dict[str, Any]]]
    results: Path

    @property
    def is_cut_off(self) -> bool:
        return any(process.status is None for process in self.processes)


def gpus_in(report: Path) -> list[dict[str, Any]]:
    """A process that was killed has written none."""
    return list(json.loads(report.read_text())["gpus"]) if report.exists() else []


def free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]


class Runtime:
    def __init__(self, packed: Path, scratch: Path, log: Log, deadline: Deadline) -> None:
        self.packed, self.scratch, self.log = packed, scratch, log
        shutil.unpack_archive(packed / "libraries.tar.gz", scratch)
        self.program = scratch / "bin/dtf-run"
        self.program.parent.mkdir(exist_ok=True)
        self.program.write_bytes(gzip.decompress((packed / "dtf-run.gz").read_bytes()))
        self.program.chmod(0o755)
        # Where to look for NVIDIA's libraries, besides where dtf does by itself.
        self.added_folders: list[str] = []
        self.brings_libc = False
        # If it does not start, this machine's C library is older than the one that it was built on.
        self.brings_libc = self.start("--version").finish(deadline).status not in (0, None)

    def start(self, *arguments: object, under: Sequence[str] = ()) -> Process:
        folders = [
            str(self.scratch / "lib"),
            os.environ.get("LD_LIBRARY_PATH"),
            *self.added_folders,
        ]
        path, libc = ":".join(filter(None, folders)), self.scratch / "lib/libc"
        loader = [libc / "ld-linux-x86-64.so.2", "--library-path", f"{libc}:{path}"]
        # Without caches, PTX is really compiled, and the report says how long that takes.
        settings = {"LD_LIBRARY_PATH": path, "CUDA_CACHE_DISABLE": "1", "DTF_CACHE_DIR": ""}
        command = [*under, *loader * self.brings_libc, self.program, *arguments]
        return Process(command, {**os.environ, **settings}, self.log)

    def run(self, check: Check, deadline: Deadline, *flags: str, under: Sequence[str] = ()) -> Run:
        place = self.packed / "cases" / check.case.name
        work = Path(tempfile.mkdtemp(prefix=f"{check.name}-".replace(":", "-"), dir=self.scratch))
        packed = place / ("ptx.dtfb.gz" if check.is_ptx_only else "cubins.dtfb.gz")
        (bundle := work / "bundle.dtfb").write_bytes(gzip.decompress(packed.read_bytes()))
        results = work / "results.npz"
        client = [bundle, f"--feed={place / 'feeds.npz'}", f"--output={results}", *flags]
        reports = [work / f"task{task}.json" for task in range(check.case.tasks)]
        settings = [
            [f"--gpu-report={file}", *["--cudnn=false"] * (not check.may_use_cudnn)]
            for file in reports
        ]
        if check.case.tasks == 1:
            processes = [self.start(*client, *settings[0], under=under).finish(deadline)]
        else:
            processes = self.run_on_tasks(work, client, settings, deadline)
        return Run(processes, [gpus_in(file) for file in reports], results)

    def run_on_tasks(
        self, work: Path, client: Sequence[object], settings: list[list[str]], deadline: Deadline
    ) -> list[Process]:
        # Without TLS, a task needs the kernel's sock_diag, which sandboxes often lack.
        maker = self.start(f"--make-certificates={work / 'tls'}").finish(deadline)
        if maker.status != 0:
            return [maker]
        tls, addresses = f"--tls={work / 'tls'}", free_addresses(len(settings))
        cluster = [tls, f"--worker_hosts={','.join(addresses)}", "--job_name=worker"]
        with contextlib.ExitStack() as stack:
            tasks = [
                stack.enter_context(
                    self.start("--serve", "--exit-with-input", *cluster, f"--task_index={i}", *own)
                )
                for i, own in enumerate(settings)
            ]
            deadline.wait_until(lambda: all("serving" in t.errors or t.has_ended() for t in tasks))
            caller = self.start(*client, tls, f"--connect={addresses[0]}", "--init=init")
            caller.finish(deadline)
            for task in tasks:
                task.close_input()
            deadline.wait_until(lambda: all(task.has_ended() for task in tasks))
        return [caller, *tasks]
