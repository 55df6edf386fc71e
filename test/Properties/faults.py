# Kills, stops, freezes, cuts off and restarts the tasks of a synchronous job at random, and fills its
# disk. It must go on after each fault, and end with the weights of an undisturbed run. Where it may,
# the test gives each task a network namespace, and the job a small disk. Elsewhere the tasks are on
# loopback, and meet neither of those two faults.
# Arguments: the number of faults, and the first seed.
# RUN: %python %s 8

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

ISOLATE = ["unshare", "--net", "--mount"]
if (
    "IS_ISOLATED" not in os.environ
    and shutil.which("ip")
    and not subprocess.run([*ISOLATE, "true"], capture_output=True).returncode
):
    os.execvpe(
        ISOLATE[0], [*ISOLATE, sys.executable, *sys.argv], {**os.environ, "IS_ISOLATED": "1"}
    )

from harness import PATIENCE, free_address, run, scratch, tool  # noqa: E402
from training import DATA, SETTER, assert_same, folder, steps_saved, wait_until  # noqa: E402

IS_ISOLATED = "IS_ISOLATED" in os.environ
FAULTS_IN_A_JOB = 10
# Longer than it takes to give up on a peer.
LONG_SECONDS = 15
SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]
TASKS = [("ps", 0), ("ps", 1), ("worker", 0), ("worker", 1), ("worker", 2)]

# The steps are chaotic, so one that is lost, repeated or torn changes the end beyond recognition.
PROGRAM = scratch(
    ".mlir",
    """
!v = tensor<4xf32>
!x = tensor<?x4xf32>
!ballast = tensor<200000xf32>
func.func @init() {
  %a = dtf.variable "a" : !v
  %b = dtf.variable "b" : !v
  %ballast = dtf.variable "ballast" : !ballast
  %ones = dtf.constant dense<1.0> : !v
  %zeros = dtf.constant dense<0.0> : !ballast
  dtf.assign %a, %ones : !v
  dtf.assign %b, %ones : !v
  dtf.assign %ballast, %zeros : !ballast
  return
}
func.func @main(%x: !x, %ids: tensor<?xi64>, %y: tensor<?x2xf32>) {
  %a = dtf.variable "a" : !v
  %b = dtf.variable "b" : !v
  %first, %r0 = dtf.read %a : !v
  %second, %r1 = dtf.read %b : !v
  %noise, %drawn = dtf.random_uniform seed 1 : !v
  %scaled = dtf.mul %x, %first : (!x, !v) -> !x
  %shift = dtf.mul %second, %noise : !v
  %angle = dtf.add %scaled, %shift : (!x, !v) -> !x
  %loss = dtf.sin %angle : !x
  %rate = dtf.constant dense<2.0> : tensor<f32>
  dtf.minimize %loss by momentum(%rate, {momentum = 0.5}) : !x, tensor<f32>
  return
}
func.func @weights() -> (!v, !v) {
  %a = dtf.variable "a" : !v
  %b = dtf.variable "b" : !v
  %first, %r0 = dtf.read %a : !v
  %second, %r1 = dtf.read %b : !v
  return %first, %second : !v, !v
}
""",
)


def ip(words):
    tool("ip", *words.split())


def set_up_hosts():
    """Returns the cluster file. All of this is within the test's own namespaces."""
    addresses = [
        f"10.0.0.{host + 1}:2222" if IS_ISOLATED else free_address() for host in range(len(TASKS))
    ]
    if IS_ISOLATED:
        Path("/run/netns").mkdir(exist_ok=True)
        tool("mount", "-t", "tmpfs", "none", "/run/netns")
        ip("link add switch up type bridge")
        for host in range(len(TASKS)):
            ip(f"netns add host{host}")
            ip(f"link add cable{host} up master switch type veth peer name eth0 netns host{host}")
            ip(f"-n host{host} address add 10.0.0.{host + 1}/24 dev eth0")
            ip(f"-n host{host} link set eth0 up")
            ip(f"-n host{host} link set lo up")
    return scratch(".json", json.dumps({"ps": addresses[:2], "worker": addresses[2:]}))


CLUSTER = f"--cluster={set_up_hosts()}"
tool("dtf-run", f"--make-certificates={(TLS := folder())}")
tool(
    "dtf-compile",
    PROGRAM,
    CLUSTER,
    "--job_name=worker",
    SETTER,
    "--sync-replicas",
    "--cpu=native",
    "-o",
    BUNDLE := scratch(".dtfb"),
)


class Job(ExitStack):
    def __init__(self, *flags):
        super().__init__()
        self.disk = folder()
        self.disk.mkdir()
        if IS_ISOLATED:
            tool("mount", "-t", "tmpfs", "-o", "size=16m", "none", self.disk)
            self.callback(tool, "umount", "--lazy", self.disk)
        self.logdir = self.disk / "log"
        self.flags = [
            BUNDLE,
            CLUSTER,
            DATA,
            "--batch-size=2",
            f"--tls={TLS}",
            f"--logdir={self.logdir}",
            *flags,
        ]
        self.log = Path(scratch(".log"))
        self.processes = [self.start(host) for host in range(len(TASKS))]
        self.push(lambda failure, *_: print(self.log.read_text()) if failure else None)

    def start(self, host):
        job, index = TASKS[host]
        place = ["ip", "netns", "exec", f"host{host}"] if IS_ISOLATED else []
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [*place, "dtf-run", *self.flags, f"--job_name={job}", f"--task_index={index}"],
                stdout=log,
                stderr=log,
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def saved(self):
        assert [process.poll() for process in self.processes] == [None] * len(TASKS), (
            "a survivor has ended"
        )
        return max(steps_saved(self.logdir), default=-1)

    def await_progress(self):
        # The first new checkpoint may have been under way.
        for _ in range(2):
            before = self.saved()
            wait_until(lambda before=before: self.saved() > before)

    def finish(self, status):
        assert [process.wait(PATIENCE) for process in self.processes] == [status] * len(TASKS)
        return run(PROGRAM, "--entry=weights", f"--restore={self.logdir}")

    def fill_disk(self, seconds):
        # The removal of an old checkpoint may still make room.
        end = time.monotonic() + seconds
        with (self.disk / "filler").open("wb", buffering=0) as filler:
            while time.monotonic() < end:
                with suppress(OSError):
                    filler.write(bytes(16 << 20))
                time.sleep(0.02)
        (self.disk / "filler").unlink()

    def stop(self, hosts, number, meanwhile):
        for host in hosts:
            self.processes[host].send_signal(number)
        meanwhile()
        for host in hosts:
            assert self.processes[host].wait(PATIENCE) == 128 + number
        for host in hosts:
            self.processes[host] = self.start(host)

    def disturb(self, chance, is_long):
        """Returns the kind of fault."""
        host = chance.randrange(len(TASKS))
        faults = ["kill", "kill", "freeze", "stop", "stop", "stop all"]
        fault = chance.choice(faults + ["cut", "full disk", "stop on a full disk"] * IS_ISOLATED)
        seconds = LONG_SECONDS if is_long else chance.uniform(0, 0.3)
        number = chance.choice(SIGNALS)
        time.sleep(chance.uniform(0, 0.05))
        if chance.random() < 0.3:
            wait_until(lambda: self.saved() >= 0 and any(self.logdir.glob("*.partial")), interval=0)
        with self.log.open("a") as log:
            print(f"== {fault} {TASKS[host]} for {seconds:.2f} s", file=log)
        process = self.processes[host]
        if fault == "kill":
            process.kill()
            process.wait()
            time.sleep(seconds)
            self.processes[host] = self.start(host)
        elif fault == "freeze":
            process.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            process.send_signal(signal.SIGCONT)
        elif fault == "cut":
            ip(f"link set cable{host} nomaster")
            time.sleep(seconds)
            ip(f"link set cable{host} master switch")
        elif fault == "full disk":
            self.fill_disk(seconds + 0.2)
        elif fault == "stop on a full disk":
            self.stop([host], number, lambda: self.fill_disk(seconds + 0.2))
        else:
            hosts = chance.sample(range(len(TASKS)), len(TASKS)) if fault == "stop all" else [host]
            self.stop(hosts, number, lambda: time.sleep(seconds))
        return fault


def check(seed, faults):
    chance = random.Random(seed)
    transport = f"--transport={'grpc' if seed % 2 == 0 else 'auto'}"
    with Job("--stop-at-step=1000000000", "--checkpoint-steps=20", transport) as job:
        job.await_progress()
        for fault in range(faults):
            tally[job.disturb(chance, is_long=fault == FAULTS_IN_A_JOB - 1)] += 1
            job.await_progress()
        for process in job.processes:
            process.terminate()
        disturbed = job.finish(128 + signal.SIGTERM)
        steps = steps_saved(job.logdir)[-1]
    with Job(f"--stop-at-step={steps}") as job:
        assert_same(disturbed, job.finish(0))
    print(f"seed {seed}: {faults} faults in {steps} steps", flush=True)


tally = Counter()
total, first_seed = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
for done in range(0, total, FAULTS_IN_A_JOB):
    check(first_seed + done // FAULTS_IN_A_JOB, min(FAULTS_IN_A_JOB, total - done))
print(dict(tally))
