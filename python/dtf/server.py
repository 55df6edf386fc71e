"""A task of a cluster, behind the interface of tf.train.Server."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from typing import Any, Iterable

from dtf._library import find_program, reserve_standard_streams
from dtf._timeouts import defer_timeouts

# As TensorFlow's servers do, they serve until the program ends, even if nothing refers to them.
_started: list[subprocess.Popen[str]] = []


def has_started_any() -> bool:
    return bool(_started)


def _free_loopback_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def _define_server(
    definition: Any, job_name: str | None, task_index: int | None, config: Any
) -> Any:
    """Returns a ServerDef."""
    import tensorflow.compat.v1 as tf

    server = tf.train.ServerDef(protocol="grpc")
    if isinstance(definition, tf.train.ServerDef):
        server.MergeFrom(definition)
        job_name = job_name or server.job_name
        task_index = server.task_index if task_index is None else task_index
    else:
        server.cluster.MergeFrom(tf.train.ClusterSpec(definition).as_cluster_def())
    jobs = {job.name: job.tasks for job in server.cluster.job}
    if job_name is None and len(jobs) == 1:
        (job_name,) = jobs
    if job_name not in jobs:
        raise ValueError(f"job_name must be one of {sorted(jobs)}, but is {job_name!r}")
    if task_index is None and len(jobs[job_name]) == 1:
        (task_index,) = jobs[job_name]
    if task_index is None or task_index not in jobs[job_name]:
        raise ValueError(f"task_index must be one of {sorted(jobs[job_name])}, but is {task_index}")
    server.job_name, server.task_index = job_name, task_index
    if jobs[job_name][task_index].endswith(":0"):
        jobs[job_name][task_index] = _free_loopback_address()
    if config is not None:
        server.default_session_config.MergeFrom(config)
    return server


def _forward(lines: Iterable[str]) -> None:
    for line in lines:
        # Python has none if it started with the stream closed. The task's pipe must still be read.
        if sys.stderr:
            with contextlib.suppress(OSError, ValueError):
                sys.stderr.write(line)


def _await_serving(process: subprocess.Popen[str]) -> None:
    assert process.stderr
    said: list[str] = []
    for line in process.stderr:
        if line.startswith("dtf-run: serving as "):
            _forward(said)
            threading.Thread(target=_forward, args=[process.stderr], daemon=True).start()
            return
        said.append(line)
    raise OSError("".join(said).strip())


class Server:
    """Runs `dtf-run --serve` as a child, which ends when this process does.

    The arguments are those of tf.train.Server. DTF_TLS and DTF_INSECURE apply to the task.
    """

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: Any = None,
        start: bool = True,
    ) -> None:
        if protocol not in (None, "grpc"):
            raise ValueError(f"the protocol must be 'grpc', but is {protocol!r}")
        self._definition = _define_server(server_or_cluster_def, job_name, task_index, config)
        self._cluster = {job.name: dict(job.tasks) for job in self._definition.cluster.job}
        # TensorFlow's client has no TLS, so it then needs a port of its own.
        self._plain_address = _free_loopback_address() if os.environ.get("DTF_TLS") else None
        self._process: subprocess.Popen[str] | None = None
        if start:
            self.start()

    @property
    def server_def(self) -> Any:
        """The cluster and this task, as a tf.train.ServerDef."""
        return self._definition

    @property
    def target(self) -> str:
        """The address to give a tf.Session."""
        own = self._cluster[self._definition.job_name][self._definition.task_index]
        return f"grpc://{self._plain_address or own}"

    def start(self) -> None:
        """Returns once the task listens. Raises OSError, with the task's reason, if it cannot."""
        if self._process:
            return
        # These need TensorFlow, which the rest of the package does not.
        from dtf import _callbacks, _channel, _steps

        reserve_standard_streams()
        channel, theirs = _channel.socket_pair()
        try:
            with theirs:
                self._process = self._spawn(theirs.fileno())
        except BaseException:
            channel.close()
            raise
        _started.append(self._process)
        _callbacks.record_set_shapes()
        _callbacks.serve_callbacks(channel)
        _steps.shorten_steps(self.target, channel)
        defer_timeouts(self.target)

    def _spawn(self, channel: int) -> subprocess.Popen[str]:
        config = self._definition.default_session_config
        command = [
            find_program(),
            "--serve",
            "--exit-with-input",
            f"--script-channel={channel}",
            f"--job_name={self._definition.job_name}",
            f"--task_index={self._definition.task_index}",
            f"--inter-op-threads={max(config.inter_op_parallelism_threads, 0)}",
            f"--intra-op-threads={max(config.intra_op_parallelism_threads, 0)}",
        ]
        if self._plain_address:
            command.append(f"--plain-listen={self._plain_address}")
        environment = {**os.environ, "TF_CONFIG": json.dumps({"cluster": self._cluster})}
        process = subprocess.Popen(
            command,
            env=environment,
            pass_fds=[channel],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            # A terminal's Ctrl-C is for the script, which may still want to save its variables.
            start_new_session=True,
        )
        try:
            _await_serving(process)
        except BaseException:
            with process:
                process.kill()
            raise
        return process

    def join(self) -> None:
        """Waits until the task is shut down."""
        if self._process and self._process.wait() != 0:
            raise OSError(f"the task has ended with status {self._process.returncode}")

    @staticmethod
    def create_local_server(config: Any = None, start: bool = True) -> Server:
        """Starts a cluster of one task on a free loopback port."""
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)
