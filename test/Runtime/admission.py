# A task talks only to its own cluster, and says by name why it refuses another.
# RUN: %python %s

import contextlib
import os
import random
import shutil
import signal
import stat
import struct
from pathlib import Path

import http2
from harness import Cluster, assert_mentions, free_address, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = dtf.neg %x on "/job:ps" : tensor<f32>
  return %y : tensor<f32>
}
""",
)


def as_worker(file, *flags):
    return [
        PROGRAM,
        "--feed=x=1",
        f"--cluster={file}",
        "--job_name=worker",
        "--task_index=0",
        *flags,
    ]


def refused(*flags):
    return tool("dtf-run", *flags, status=1).stderr


with Cluster(ps=1, worker=2) as cluster:
    (ps,), (worker, other) = cluster.addresses.values()
    assert_mentions(
        refused(*as_worker(cluster.file, "--peer-timeout=0.3")), "job:ps", ps, "Connection refused"
    )
    cluster.start("ps")

    moved = free_address()
    said = refused(*as_worker(scratch(".json", cluster.text.replace(other, moved))))
    assert_mentions(said, "cluster files differ", f"worker:1 is at {other}", moved)

    first = cluster.start("worker")
    assert run(PROGRAM, "--feed=x=1", cluster.connect())["y"] == -1
    twin = as_worker(cluster.file, f"--listen={free_address()}")
    assert_mentions(refused(*twin), "another process is task worker:0")
    # One that no longer answers has been replaced, though its connection is still there.
    first.send_signal(signal.SIGSTOP)
    assert run(*twin)["y"] == -1
    first.kill()
    first.wait()

    hello = b"\x12\x02\x08\x63"
    answer = http2.call(
        ps, "/dtf.v1.Task/Exchange", b"\x01" + struct.pack("<I", len(hello)) + hello, ends=False
    )
    assert b"protocol version 99 meets version" in answer
    assert http2.call(ps, "/grpc.health.v1.Health/Check", b"") == b"\x08\x01"
    assert http2.call(ps, "/grpc.health.v1.Health/Watch", b"") == b"\x08\x01"
    assert http2.call(ps, "/other.Service/Method", b"") is None

    noise = random.Random(0)
    for size in (1, 5, 100, 10000):
        with http2.connect(ps) as stranger, contextlib.suppress(OSError):
            stranger.sendall(noise.randbytes(size))
        for lane in (b"\x00", b"\x01", b"\x01\x40\x00\x00\x00"):
            assert http2.call(ps, "/dtf.v1.Task/Exchange", lane + noise.randbytes(size)) is None
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "grpc_proxy"), f"http://{free_address()}")
    tool("dtf-run", *as_worker(cluster.file), env={**os.environ, **proxies, "no_proxy": ""})

ours, theirs = (Path(scratch("") + ".tls") for _ in range(2))
for folder in (ours, theirs):
    tool("dtf-run", f"--make-certificates={folder}")
assert stat.S_IMODE((ours / "key.pem").stat().st_mode) == 0o600
assert_mentions(refused(f"--make-certificates={ours}"), "exists")
# This one trusts our authority, but has a certificate from another.
shutil.copytree(theirs, impostor := Path(scratch("") + ".tls"))
(impostor / "ca.pem").write_bytes((theirs / "ca.pem").read_bytes() + (ours / "ca.pem").read_bytes())

with Cluster(ps=1, worker=1) as cluster:
    plain = free_address()
    cluster.start("ps", 0, f"--tls={ours}")
    cluster.start("worker", 0, f"--tls={ours}", f"--plain-listen={plain}")
    client = [PROGRAM, "--feed=x=1", cluster.connect(), "--peer-timeout=1"]
    assert_mentions(refused(*client), "--tls differs")
    assert_mentions(refused(*client, f"--tls={theirs}"), "TLS handshake failed")
    assert_mentions(refused(*client, f"--tls={impostor}"), "--tls differs")
    assert run(*client[:-1], f"--tls={ours}", "--transport=grpc")["y"] == -1
    tool("dtf-run", *client[:-1], env={**os.environ, "DTF_TLS": str(ours)})
    assert run(PROGRAM, "--feed=x=1", f"--connect={plain}")["y"] == -1

    assert_mentions(refused(*client, f"--tls={ours}/nothing"), "ca.pem", "--make-certificates")
    shutil.copy(ours / "key.pem", impostor)
    assert_mentions(refused(*client, f"--tls={impostor}"), "key.pem is not the key of cert.pem")
    shutil.copy(ours / "ca.pem", theirs)
    assert_mentions(refused(*client, f"--tls={theirs}"), "cert.pem is not valid under ca.pem")

serve = ["--serve", f"--cluster={Cluster(ps=1).file}", f"--tls={ours}"]
assert_mentions(refused(*serve, "--plain-listen=0.0.0.0:1"), "must be on loopback")
