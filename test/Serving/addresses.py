# Where it listens, and whom it lets in. It runs in a network of its own.
# REQUIRES: namespaces
# RUN: unshare --net sh -c 'ip link set lo up && %onnx %s'

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import grpc
from harness import assert_mentions, scratch, tool
from serving import Server, refusal_of

os.chdir((folder := tempfile.TemporaryDirectory()).name)
PROGRAM = scratch(
    ".mlir", "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"
)
PUBLIC = ["--http=0.0.0.0:8000", "--grpc=0.0.0.0:8001"]
for name in ("ours", "theirs"):
    tool("dtf-run", f"--make-certificates={name}")


def who_gets_in(**clients):
    """Each client is whether it uses TLS, and the folder of its own certificate, if any."""
    admitted = set()
    for name, (is_secure, own) in clients.items():
        url = f"http{'s' * is_secure}://dtf-cluster:8000/v2/health/live"
        command = ["curl", "-sf", "--resolve", "dtf-cluster:8000:127.0.0.1", url]
        command += ["--cacert", "ours/ca.pem"]
        command += ["--cert", f"{own}/cert.pem", "--key", f"{own}/key.pem"] if own else []
        over_http = subprocess.run(command, capture_output=True).returncode == 0

        files = ["ours/ca.pem", *([f"{own}/key.pem", f"{own}/cert.pem"] if own else [])]
        channel = grpc.insecure_channel("127.0.0.1:8001")
        if is_secure:
            credentials = grpc.ssl_channel_credentials(*(Path(each).read_bytes() for each in files))
            override = [("grpc.ssl_target_name_override", "dtf-cluster")]
            channel = grpc.secure_channel("127.0.0.1:8001", credentials, override)
        with channel:
            live = channel.unary_unary("/inference.GRPCInferenceService/ServerLive").future(b"")
            assert over_http == (live.exception() is None), name
        if over_http:
            admitted.add(name)
    return admitted


def admitted_with(*flags):
    with Server(PROGRAM, *PUBLIC, *flags):
        return who_gets_in(
            plain=(False, ""), anonymous=(True, ""), ours=(True, "ours"), theirs=(True, "theirs")
        )


for flag in PUBLIC:
    assert_mentions(refusal_of(PROGRAM, flag), "other machines can reach", "--client-tls")
assert admitted_with("--insecure") == admitted_with("--plain-clients", "--tls=ours") == {"plain"}
assert admitted_with("--tls=ours") == admitted_with("--client-tls=ours") == {"ours"}
shutil.copytree("ours", "open", ignore=shutil.ignore_patterns("ca.pem"))
assert admitted_with("--client-tls=open") == {"anonymous", "ours", "theirs"}

Path("open/ca.pem").touch()
assert_mentions(refusal_of(PROGRAM, "--client-tls=open"), "open/ca.pem has no certificate")
assert_mentions(refusal_of(PROGRAM, "--client-tls=none"), "none/cert.pem")
shutil.copy("theirs/key.pem", "ours")
for other in ("--http=", "--grpc="):
    assert_mentions(refusal_of(PROGRAM, other, "--client-tls=ours"), "the certificate")

# By default it has its two ports on loopback, and no task's.
shutil.copy(PROGRAM, "my model.mlir")
with subprocess.Popen(["dtf-serve", "my model.mlir"], stderr=subprocess.PIPE, text=True) as plain:
    try:
        assert_mentions(plain.stderr.readline(), "serving my_model on http://127.0.0.1:8000")
        ports = [line.split()[3] for line in tool("ss", "-Hltn").stdout.splitlines()]
        assert sorted(port[-15:].replace("]", "").strip(":") for port in ports) == [
            "127.0.0.1:8000",
            "127.0.0.1:8001",
        ], ports
        for flag in ("--http=127.0.0.1:8000", "--grpc=127.0.0.1:8001"):
            assert_mentions(refusal_of(PROGRAM, flag), flag[7:], "the port is in use")
    finally:
        plain.terminate()

for flags, words in [
    (["--name=a/b"], "goes in URLs"),
    (["--http=", "--grpc="], "nobody could call"),
    (["--entry=a", "--entry=a"], "twice"),
    (["--max-request-size=3G"], "less than 2G"),
    (["--queue-memory=1M"], "at least --max-request-size"),
    (["--connect=localhost:1", "--job_name=ps"], "takes no --cluster"),
]:
    assert_mentions(refusal_of(PROGRAM, *flags, status=2), words)
