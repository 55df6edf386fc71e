"""Times dtf-opt on placing and partitioning large graphs over 64 tasks, with parsing and printing."""

import json
import random
import sys
import tempfile
from pathlib import Path

from measuring import TOOLS, median_seconds, verdict

TASKS = 64
ROW = "tensor<?x64xf32>"
WEIGHT = "tensor<64xf32>"


def program(count: int) -> str:
    """Layers of 100 ops, each with a variable on a ps. One op in ten strays to another worker."""
    chance = random.Random(0)
    lines, values = [], ["%x"]
    for layer in range(count // 100):
        lines += [
            f'%v{layer} = dtf.variable "v{layer}" on "/job:ps/task:{layer % 8}" : {WEIGHT}',
            f"%w{layer}:2 = dtf.read %v{layer} : {WEIGHT}",
            f"%s{layer} = dtf.mul {values[-1]}, %w{layer} : ({ROW}, {WEIGHT}) -> {ROW}",
        ]
        values.append(f"%s{layer}")
        for _ in range(95):
            task = chance.randrange(TASKS - 8) if chance.random() < 0.1 else layer % (TASKS - 8)
            name, other = f"%t{len(values)}", chance.choice(values[-200:])
            lines.append(
                f'{name} = dtf.add {values[-1]}, {other} on "/job:worker/task:{task}" : {ROW}'
            )
            values.append(name)
        lines += [
            f"%g{layer} = dtf.reduce sum {values[-1]} axes [0] : ({ROW}) -> {WEIGHT}",
            f"dtf.assign_sub %v{layer}, %g{layer} : {WEIGHT}",
        ]
    body = "\n".join(lines)
    return f"func.func @main(%x: {ROW}) -> {ROW} {{\n{body}\nreturn {values[-1]} : {ROW}\n}}\n"


def main() -> int:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        cluster, source = Path(folder, "cluster.json"), Path(folder, "graph.mlir")
        addresses = [f"host:{1000 + task}" for task in range(TASKS)]
        cluster.write_text(json.dumps({"ps": addresses[:8], "worker": addresses[8:]}))
        for count in (10_000, 100_000):
            source.write_text(program(count))
            seconds[count], output = median_seconds(
                TOOLS / "dtf-opt", source, f"--dtf-partition-pipeline=cluster={cluster}"
            )
            print(
                f"{count} ops: {seconds[count]:.2f} s, {output.count('func.func')} partitions, {output.count('dtf.send')} sends"
            )
    met = [
        verdict("100,000 ops", seconds[100_000], 10, "s"),
        verdict("against 10,000 ops", seconds[100_000] / seconds[10_000], 12, "times"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
