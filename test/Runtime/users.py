# Without TLS, a task and its clients talk only to their own user.
# REQUIRES: root
# The Python package takes the libraries from beside DTF_RUN, and a sanitizer's build has none.
# RUN: env DTF_RUN=%build/bin/dtf-run PYTHONPATH=%S/../../python:%S/../helpers %python %s

import contextlib
import ctypes
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import dtf
import http2
from harness import PATIENCE, Cluster, assert_mentions, free_address, scratch, tool

# A number is all that the kernel knows of a user.
OTHER = 54321
AS_OTHER = {"user": OTHER, "group": OTHER, "extra_groups": [], "cwd": "/"}
HEALTH = "/grpc.health.v1.Health/Check"
PROGRAM = scratch(
    ".mlir",
    """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = dtf.neg %x on "/job:ps" : tensor<f32>
  return %y : tensor<f32>
}
""",
)

public = tempfile.TemporaryDirectory(dir="/tmp")
os.chmod(public.name, 0o755)
RUN = shutil.copy(shutil.which("dtf-run"), public.name)


@contextlib.contextmanager
def as_other():
    """This thread's new sockets are the other user's."""
    ctypes.CDLL(None).setfsuid(OTHER)
    try:
        yield
    finally:
        ctypes.CDLL(None).setfsuid(0)


def assert_private(address):
    assert http2.call(address, HEALTH, b"") == b"\x08\x01", address
    with as_other():
        trailers = http2.call(address, HEALTH, b"", wants_trailers=True)
        assert http2.call(address, HEALTH, b"") is None
    assert b"only its own user, 0" in trailers and b"user 54321" in trailers, trailers


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


def serve(cluster, address, *flags, **options):
    environment = {**os.environ, "TF_CONFIG": json.dumps({"ps": [address]})}
    process = cluster.spawn(RUN, "--serve", *flags, env=environment, **options)
    assert_mentions(process.stderr.readline(), "serving")
    return process


with Cluster() as cluster:
    for host, spellings in [
        ("127.0.0.1", ["127.0.0.1"]),
        ("127.0.0.2", ["127.0.0.2"]),
        ("localhost", ["127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"]),
        ("[::1]", ["[::1]"]),
        ("[::ffff:127.0.0.1]", ["127.0.0.1", "[::ffff:127.0.0.1]"]),
    ]:
        if "[" in spellings[-1] and not has_ipv6():
            continue
        port = free_address().split(":")[1]
        serve(cluster, f"{host}:{port}")
        for spelling in spellings:
            assert_private(f"{spelling}:{port}")
            tool(RUN, f"--connect={spelling}:{port}", "--status")

    task = serve(cluster, address := free_address())
    shutdown = [RUN, f"--connect={address}", "--shutdown"]
    said = tool(*shutdown, status=1, **AS_OTHER).stderr
    assert_mentions(said, "belongs to user 0", "user 54321")
    assert_mentions(tool(*shutdown, "--insecure", status=1, **AS_OTHER).stderr, "only its own user")

    # A connection that is closing by the time that the task sees it has no owner, whoever made it.
    task.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, task.pid, os.WSTOPPED)
    leaver = http2.connect(address)
    leaver.shutdown(socket.SHUT_WR)
    task.send_signal(signal.SIGCONT)
    # gRPC's own settings are not empty.
    assert leaver.recv(9) == http2.frame(4, 0, 0)

    # Strangers that stay cannot use up the task's descriptors.
    before = len(os.listdir(f"/proc/{task.pid}/fd"))
    with as_other():
        strangers = [http2.connect(address) for _ in range(100)]
    assert all(stranger.recv(1) for stranger in strangers)
    assert len(os.listdir(f"/proc/{task.pid}/fd")) < before + 30
    assert_private(address)

    keys = Path(public.name, "keys")
    tool(RUN, f"--make-certificates={keys}", umask=0)
    assert [path.stat().st_mode & 0o077 for path in (keys, *keys.iterdir())] == [0] * 4
    serve(cluster, free_address(), f"--tls={keys}", f"--plain-listen={(plain := free_address())}")
    assert_private(plain)

    serve(cluster, address := free_address(), "--insecure")
    tool(RUN, f"--connect={address}", "--status", "--insecure", **AS_OTHER)

    # Root is a stranger to another user's task.
    serve(cluster, address := free_address(), **AS_OTHER)
    tool(RUN, f"--connect={address}", "--status", **AS_OTHER)
    assert http2.call(address, HEALTH, b"") is None

with Cluster(ps=1, worker=1) as cluster:
    (ps,), (worker,) = cluster.addresses.values()
    with dtf.Task(cluster.text, "ps:0"):
        assert_private(ps)

    # Another user has taken the ps's port.
    port = int(ps.split(":")[1])
    with as_other():
        squatter = socket.create_server(("127.0.0.1", port))
    with squatter:
        for flags in [f"--cluster={cluster.file}", "--job_name=worker"], [f"--connect={ps}"]:
            said = tool("dtf-run", PROGRAM, "--feed=x=1", *flags, status=1).stderr
            assert_mentions(said, ps, "belongs to user 54321")

    # The port is still ours when the client looks, but the connection is not, and carries nothing.
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(PATIENCE)
        victim = cluster.spawn("dtf-run", f"--connect={ps}", "--status")
        with as_other():
            connection = listener.accept()[0]
        assert connection.recv(1) == b""
        assert victim.wait(PATIENCE) == 1
        assert_mentions(victim.stderr.read(), "belongs to user 54321")

# The tasks that dtf-run starts for itself.
with Cluster(ps=1, worker=1) as cluster:
    waits = """
func.func @main() -> tensor<f32> {
  %q = dtf.queue "q" on "/job:ps" : !dtf.queue<tensor<f32>>
  %shown = dtf.print "waiting" on "/job:ps"
  %item, %taken = dtf.dequeue %q : !dtf.queue<tensor<f32>> -> tensor<f32>
  return %item : tensor<f32>
}"""
    job = cluster.spawn("dtf-run", scratch(".mlir", waits), f"--cluster={cluster.file}")
    assert_mentions(job.stderr.readline(), "waiting")
    for (address,) in cluster.addresses.values():
        assert_private(address)

# Where all strangers have our number, nobody can be told from them.
if subprocess.run(["unshare", "--user", "true"]).returncode == 0:
    with Cluster() as cluster:
        serve(cluster, address := free_address())
        said = tool("unshare", "--user", RUN, f"--connect={address}", "--status", status=1).stderr
        assert_mentions(said, "user namespace", "--tls")
