# Finding GPUs, in one process and across a cluster, and what is said when they cannot be used.
# RUN: %python %s

import json
import os
from pathlib import Path

from harness import Cluster, assert_mentions, scratch, tool


def program(device="", size=4):
    request = f'on "{device}"' if device else ""
    return scratch(
        ".mlir",
        f"""!m = tensor<{size}x{size}xf32>
        func.func @main() -> tensor<f32> {{
          %x, %drawn = dtf.random_uniform seed 1 {request} : !m
          %y = dtf.matmul %x, %x {request} : !m
          %total = dtf.reduce sum %y axes [0, 1] {request} : (!m) -> tensor<f32>
          return %total : tensor<f32>
        }}""",
    )


def dtf_run(*arguments, status=0, **settings):
    done = tool("dtf-run", *arguments, status=status, env={**os.environ, **settings})
    return done.stdout + done.stderr


def device_of_product(*arguments, **settings):
    said = dtf_run(*arguments, "--log-device-placement", **settings)
    return next(line.split()[-1] for line in said.splitlines() if line.startswith("y: "))


ANYWHERE, PINNED = program(), program("/gpu:0")
assert_mentions(dtf_run("--list-devices"), "CPU:0\n", "GPU:0  CUDA stand-in, sm_90, 8", "GPU:1")
assert "GPU:1" not in dtf_run("--list-devices", CUDA_VISIBLE_DEVICES="1")
assert device_of_product(ANYWHERE).endswith("GPU:0")
assert device_of_product(ANYWHERE, CUDA_VISIBLE_DEVICES="").endswith("CPU:0")
assert_mentions(dtf_run("--list-devices", ANYWHERE, status=2), "stands alone")

# Each cause comes with its remedy: from source, from a bundle and in the list.
tool("dtf-compile", PINNED, "--gpu-arch=sm_90", "-o", hopper := scratch(".dtfb"))
causes = [
    ({"CUDA_VISIBLE_DEVICES": ""}, ["CUDA_VISIBLE_DEVICES is ''", "unset it"]),
    ({"CUDA_VISIBLE_DEVICES": "7"}, ["CUDA_VISIBLE_DEVICES is '7'", "unset it"]),
    ({"CUDA_STANDIN_VERSION": "11080"}, ["too old", "CUDA 11.8", "install driver 525"]),
    ({"CUDA_STANDIN_ARCH": "75"}, ["is sm_75", "needs sm_80", "hide it"]),
]
if "libcuda.so.1" not in tool("/sbin/ldconfig", "-p").stdout:
    causes.append(({"LD_LIBRARY_PATH": ""}, ["no NVIDIA driver", "libcuda.so.1", "install one"]))
for settings, words in causes:
    assert_mentions(dtf_run(PINNED, status=1, **settings), "--allow-soft-placement", *words)
    assert_mentions(dtf_run(hopper, status=1, **settings), "cannot use", "GPU:0", *words)
    assert_mentions(dtf_run("--list-devices", **settings), *words)
    assert_mentions(dtf_run(PINNED, "--allow-soft-placement", **settings), "moved 'x'", "CPU:0")
assert_mentions(dtf_run(ANYWHERE, CUDA_STANDIN_VERSION="11080"), "warning", "too old")

# A cubin is tried first. PTX runs on any later GPU, and on no earlier one.
dtf_run(hopper, CUDA_STANDIN_LOG=(log := scratch(".log")))
assert_mentions(Path(log).read_text(), "refuse a cubin", "launch ")
dtf_run(hopper, CUDA_STANDIN_ARCH="120")
said = dtf_run(hopper, status=1, CUDA_STANDIN_ARCH="86")
assert_mentions(said, "compute_90, sm_90", "is sm_86", "--gpu-arch=sm_86")
tool("dtf-compile", program("/gpu:1"), "--gpus=2", "-o", second := scratch(".dtfb"))
assert_mentions(dtf_run(second, status=1, CUDA_VISIBLE_DEVICES="0"), "sees only 1", "CUDA_VISIBLE")
said = tool("dtf-compile", PINNED, "--gpu-arch=sm_999", "-o", second, status=1).stderr
assert_mentions(said, "ptxas failed for sm_999")

# The product needs 2 MiB beside the workspace of cuBLAS.
large = program(size=512)
dtf_run(large, "--gpu-memory-limit=3M", "--steps=3")
said = dtf_run(large, "--gpu-memory-limit=2M", status=1)
assert_mentions(said, "'y'", "f32[512, 512]", "out of GPU memory", "raise --gpu-memory-limit")
said = dtf_run(large, status=1, CUDA_STANDIN_MEMORY=str((33 << 20) + 4096))
assert_mentions(said, "'y'", "out of GPU memory", "smaller batches")
assert_mentions(dtf_run(large, "--gpu-memory-limit=much", status=2), "512M or 8G")

# A number that the cluster declares is a promise, unless placement is soft.
declared = "--cluster=" + scratch(".json", '{"worker": [{"gpus": 1}]}')
assert_mentions(dtf_run(ANYWHERE, declared, status=1, CUDA_VISIBLE_DEVICES=""), "cannot use")
said = dtf_run(ANYWHERE, declared, "--allow-soft-placement", CUDA_VISIBLE_DEVICES="")
assert_mentions(said, "can use 0 GPUs, not 1")

# The caller has no GPU, the task that is asked for has two, and a third task never comes up.
with Cluster(worker=3) as cluster:
    tasks = json.loads(cluster.text)
    tasks["worker"][1]["gpu"] = 1
    Path(cluster.file).write_text(json.dumps(tasks))
    cluster.start("worker", 1)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    cluster.start("worker", 0)
    for request, index in (("/task:1", 1), ("/task:1/device:GPU", 1), ("/task:1/gpu:0", 0)):
        device = device_of_product(program("/job:worker" + request), cluster.connect())
        assert device == f"/job:worker/replica:0/task:1/device:GPU:{index}", device
    said = dtf_run("--list-devices", cluster.connect(), "--peer-timeout=0.3")
    assert_mentions(said, "no GPU on worker:0", "task:1/device:GPU:1", "the default", "task:2")
