"""Measures the parallel rewrites on live tasks: `speed`, `traffic` or `memory`; by default all."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, free_addresses, verdict

MIB = 1 << 20
Shape = tuple[int, ...]


def of(shape: Shape, element: str = "f32") -> str:
    return "tensor<" + "".join(f"{size}x" for size in shape) + element + ">"


def program(variables: dict[str, tuple[Shape, str]], lines: list[str]) -> str:
    """`lines` find %loss from each variable's value, which is %NAME. A variable has a request."""
    declared, init, reads = [], [f"%scale = dtf.constant dense<0.02> : {of(())}"], []
    for name, (shape, on) in variables.items():
        held = of(shape)
        declared.append(f'%v_{name} = dtf.variable "{name}" {on} : {held}')
        reads.append(f"%{name}, %t_{name} = dtf.read %v_{name} : {held}")
        init += [
            f"%r_{name}, %t_{name} = dtf.random_uniform seed 1 : {held}",
            f"%s_{name} = dtf.mul %r_{name}, %scale : ({held}, {of(())}) -> {held}",
            f"%a_{name} = dtf.assign %v_{name}, %s_{name} : {held}",
        ]
    step = [
        f"%rate = dtf.constant dense<1.0e-6> : {of(())}",
        f"%step = dtf.minimize %loss by sgd(%rate) colocated : {of(())}, {of(())}",
    ]
    return "\n".join(
        ["func.func @init() {", *declared, *init, "return\n}", "func.func @main() {"]
        + [*declared, *reads, *lines, *step, "return\n}"]
    )


def perceptron(rows: int, widths: list[int], stages: int = 1) -> str:
    variables: dict[str, tuple[Shape, str]] = {}
    lines = [f"%h0, %t = dtf.random_uniform : {of((rows, widths[0]))}"]
    for i, (before, after) in enumerate(zip(widths, widths[1:], strict=False)):
        on = f'on "/task:{i * stages // (len(widths) - 1)}"' if stages > 1 else ""
        variables[f"w{i}"] = ((before, after), on)
        result = of((rows, after))
        types = f"({of((rows, before))}, {of((before, after))}) -> {result}"
        lines += [
            f"%p{i} = dtf.matmul %h{i}, %w{i} {on} : {types}",
            f"%h{i + 1} = dtf.tanh %p{i} {on} : {result}",
        ]
    lines.append(f"%loss = dtf.reduce mean %h{i + 1} axes [0, 1] {on} : ({result}) -> {of(())}")
    return program(variables, lines)


def lopsided(rows: int, gathers: bool) -> str:
    """One variable of `rows` by 256 has 80% of the bytes, and 16 layers have the rest."""
    width, batch = 256, of((512, 256))
    table = of((rows, width))
    inner = rows // 128
    variables: dict[str, tuple[Shape, str]] = {"large": ((rows, width), "")}
    if gathers:
        lines = [
            "%low = dtf.constant dense<0> : tensor<i64>",
            f"%high = dtf.constant dense<{rows}> : tensor<i64>",
            "%ids, %t = dtf.random_int %low to %high : tensor<512xi64>",
            f"%h0 = dtf.gather %large[%ids] axis 0 : ({table}, tensor<512xi64>) -> {batch}",
        ]
    else:
        lines = [
            f"%x, %t = dtf.random_uniform : {of((512, rows))}",
            f"%h0 = dtf.matmul %x, %large : ({of((512, rows))}, {table}) -> {batch}",
        ]
    for i in range(16):
        down, up, narrow = (width, inner), (inner, width), of((512, inner))
        variables |= {f"down{i}": (down, ""), f"up{i}": (up, "")}
        lines += [
            f"%n{i} = dtf.matmul %h{i}, %down{i} : ({batch}, {of(down)}) -> {narrow}",
            f"%h{i + 1} = dtf.matmul %n{i}, %up{i} : ({narrow}, {of(up)}) -> {batch}",
        ]
    lines.append(f"%loss = dtf.reduce mean %h16 axes [0, 1] : ({batch}) -> {of(())}")
    return program(variables, lines)


class Tasks:
    def __init__(self, folder: Path, jobs: dict[str, list[str]]) -> None:
        self.folder, self.jobs = folder, jobs
        self.file = folder / "cluster.json"
        self.file.write_text(json.dumps(jobs))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def run(self, text: str, *flags: str) -> float:
        """Returns the client's peak resident MiB."""
        (path := self.folder / "program.mlir").write_text(text)
        return peak_of(TOOLS / "dtf-run", path, f"--connect={self.jobs['worker'][0]}", *flags)

    def peaks(self) -> dict[str, float]:
        return {
            name: int(Path(f"/proc/{task.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            / 1024
            for name, task in self.processes.items()
        }


def peak_of(*command: str | Path) -> float:
    child = subprocess.Popen(command)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0, command
    return usage.ru_maxrss / 1024


@contextlib.contextmanager
def serving(folder: Path, *more: str, pins: bool = False, **counts: int) -> Iterator[Tasks]:
    addresses = iter(free_addresses(sum(counts.values())))
    tasks = Tasks(folder, {job: [next(addresses) for _ in range(n)] for job, n in counts.items()})
    cores = sorted(os.sched_getaffinity(0))
    with contextlib.ExitStack() as stack:
        for job, count in counts.items():
            for index in range(count):
                prefix = ["taskset", "-c", str(cores[index % len(cores)])] if pins else []
                flags = [f"--cluster={tasks.file}", f"--job_name={job}", f"--task_index={index}"]
                task = subprocess.Popen(
                    [*prefix, TOOLS / "dtf-run", "--serve", "--quiet", *flags, *more]
                )
                stack.enter_context(task)
                stack.callback(task.kill)
                tasks.processes[f"{job}:{index}"] = task
        yield tasks


def speed(folder: Path) -> bool:
    rows, widths, steps = 1024, [512] * 9, 8
    whole, staged = perceptron(rows, widths), perceptron(rows, widths, stages=2)
    ways = [
        ("one task", whole, ""),
        ("replicas, ps", whole, "--replicas=2 --gradient-exchange=ps"),
        ("replicas, all-reduce", whole, "--replicas=2 --gradient-exchange=all-reduce"),
        ("split products", whole, "--split-columns=w[0246] --split-rows=w[1357]"),
        ("two stages", staged, ""),
        ("two stages, 4 micro-batches", staged, "--micro-batches=4"),
        ("two stages, 8 micro-batches", staged, "--micro-batches=8"),
    ]
    best = dict.fromkeys(ways, float("inf"))
    with serving(folder, pins=True, worker=2) as tasks:

        def seconds(way: tuple[str, str, str], *more: str) -> float:
            start = time.perf_counter()
            tasks.run(way[1], *way[2].split(), "--batch-axis=h0", f"--namespace={way[0]}", *more)
            return time.perf_counter() - start

        for way in ways:
            seconds(way, "--init=init")
            seconds(way)
        for way in ways * 3:
            taken = seconds(way, f"--steps={2 + steps}") - seconds(way, "--steps=2")
            best[way] = min(best[way], taken / steps)
    for way, taken in best.items():
        print(f"{way[0]}: {taken * 1e3:.1f} ms, {best[ways[0]] / taken:.2f}x")
    return True


def traffic(folder: Path) -> bool:
    """From the sends and receives in a trace."""
    passed = True
    with serving(folder, ps=4, worker=2) as tasks:
        for gathers in False, True:
            for way in (
                "--replica-setter=balanced",
                "--split-variables",
                "--split-variables --replicas=2",
            ):
                trace = folder / "trace.json"
                axis = f"--batch-axis={'ids' if gathers else 'x'}"
                tasks.run(lopsided(16384, gathers), *way.split(), axis, "--init=init",
                          f"--namespace={gathers}{way}", "--steps=20", f"--trace={trace}")  # fmt: skip
                events = json.loads(trace.read_text())["traceEvents"]
                names = {each["pid"]: each["args"]["name"] for each in events if each["ph"] == "M"}
                moved = dict.fromkeys((f"ps:{index}" for index in range(4)), 0)
                for each in events:
                    if (
                        each.get("cat") == "transfer"
                        and each["ph"] != "e"
                        and names[each["pid"]] in moved
                    ):
                        moved[names[each["pid"]]] += each["args"]["bytes"]
                excess = 100 * (4 * max(moved.values()) / sum(moved.values()) - 1)
                what = f"{'embedding' if gathers else 'dense'}, {way}: the busiest ps is above the mean by"
                if "split" in way:
                    passed &= verdict(what, excess, 10, "%")
                else:
                    print(f"{what}: {excess:.3g} %")
    return passed


def memory(folder: Path) -> bool:
    """The model names no device, and every task's cap is below half its size."""
    rows = 1 << 19
    text, size = lopsided(rows, gathers=True), rows * 256 * 4 * 1.25 / MIB
    print(f"the model has {size:.0f} MiB")
    plan, logdir = "--auto-place=latency", folder / "checkpoints"
    peaks = {}
    for phase, flag in [
        ("initializing, training and saving", f"--logdir={logdir}"),
        ("restoring and training", f"--restore={logdir}"),
    ]:
        with serving(folder, "--memory-limit=300M", worker=4) as tasks:
            peaks[f"{phase}, client and its compiler"] = tasks.run(text, plan, flag, "--steps=2")
            peaks |= {f"{phase}, {name}": peak for name, peak in tasks.peaks().items()}
    return all([verdict(name, peak, size, "MiB") for name, peak in peaks.items()])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, traffic, memory)}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DTF_CACHE_DIR"] = f"{scratch}/cache"
        sys.exit(not all([parts[name](Path(scratch)) for name in sys.argv[1:] or parts]))
