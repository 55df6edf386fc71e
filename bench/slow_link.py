"""Slows the link between two network namespaces, and runs the plans for both speeds over it.

It needs root, and iproute2. The model has one narrow layer, a third of the way through. Over both
links it also times the two ways to exchange gradients, beside what the compiler predicts for them.
"""

import contextlib
import os
import re
import sys

import models
from measuring import verdict
from planned_runs import Plan, Workers, call, plan

MODEL = models.perceptron(512, [1024] * 3 + [8] + [1024] * 5)
TRAINING = models.perceptron(2048, [256] * 5, "adam")
SPACES = [f"dtf-{os.getpid()}-{end}" for end in "ab"]
HOSTS = ["10.77.0.1", "10.77.0.2"]
SLOW = "rate 200mbit burst 64kb latency 400ms"


def connect_namespaces(cleanup: contextlib.ExitStack) -> None:
    for space in SPACES:
        call("ip", "netns", "add", space)
        cleanup.callback(call, "ip", "netns", "delete", space)
    call(*f"ip -n {SPACES[0]} link add wire type veth peer name wire netns {SPACES[1]}".split())
    for space, host in zip(SPACES, HOSTS, strict=True):
        for command in (f"address add {host}/30 dev wire", "link set wire up", "link set lo up"):
            call("ip", "-n", space, *command.split())


def compare_exchanges(workers: Workers, cluster: str) -> None:
    flags = ["--replicas=2", "--batch-axis=v0"]
    print(re.findall(r"the replicas use .*", plan(TRAINING, cluster, *flags).remarks)[0])
    for way in "ps", "all-reduce":
        planned = plan(TRAINING, cluster, *flags, f"--gradient-exchange={way}")
        print(f"  a whole step by {way}: {1e3 * workers.measure(planned)[0]:.1f} ms")


def plan_for(workers: Workers, link: str) -> Plan:
    cluster = workers.calibrate()
    compare_exchanges(workers, cluster)
    planned = plan(MODEL, cluster, "--auto-place=throughput")
    bandwidth = float(re.findall(r'"bandwidth": ([\d.e+]+)', cluster)[0])
    sent = re.findall(r"([\d.]+ \w*B) \(\d+\)\n", planned.explanation)
    print(
        f"the {link} link measures {8e-6 * bandwidth:.0f} Mbit/s, and the plan's tasks send {sent}"
    )
    return planned


def main() -> int:
    with contextlib.ExitStack() as cleanup:
        connect_namespaces(cleanup)
        prefixes = [["ip", "netns", "exec", space] for space in SPACES]
        addresses = [f"{host}:2222" for host in HOSTS]
        workers = cleanup.enter_context(
            Workers(addresses, prefixes, ["--insecure", "--transport=grpc"])
        )
        fast = plan_for(workers, "fast")
        plans = {"the fast link's plan": fast}
        print(f"over the fast link, its plan: {1e3 * workers.measure(fast)[0]:.1f} ms")
        for space in SPACES:
            call(*f"tc -n {space} qdisc add dev wire root tbf {SLOW}".split())
        plans["its own plan"] = plan_for(workers, "slow")
        plans["one task"] = plan(MODEL, '{"worker": [{}, {}]}')
        # They take turns and keep their best, since a machine's speed drifts.
        rounds = [[workers.measure(each)[0] for each in plans.values()] for _ in range(3)]
        times = dict(zip(plans, map(min, zip(*rounds, strict=True)), strict=True))
    for name, seconds in times.items():
        print(f"over the slow link, {name}: {1e3 * seconds:.1f} ms")
    print(f"its own plan was predicted at {1e3 * plans['its own plan'].seconds:.1f} ms")
    own = times.pop("its own plan")
    return (
        0
        if verdict("against the better of the others", own / min(times.values()), 0.9, "times")
        else 1
    )


if __name__ == "__main__":
    sys.exit(main())
