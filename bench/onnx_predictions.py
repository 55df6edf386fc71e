"""Compares what --explain predicts for ONNX models with real runs, on one task and on two.

Each task has one core. Names of models on the command line pick some.
"""

import os
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from measuring import TOOLS
from onnx_models import DECODERS, ENCODERS, QUANTIZED, Model
from planned_runs import SECONDS, Plan, Workers, complete, read_plan, scratch

os.environ["DTF_RUN"] = str(TOOLS / "dtf-run")
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))
import dtf  # noqa: E402

# A decoder is timed on the last single tokens before this length.
LENGTH = 256
DECODING = [
    "--carry=present.*=past_key_values.*",
    *("--open-size=batch_size=1", "--open-size=sequence_length=1"),
    f"--open-size=past_sequence_length={LENGTH - 1}",
]


def plan_for(model: Model, cluster: Path, *flags: str) -> Plan:
    bundle = scratch(".dtfb")
    files: list[str | Path] = [model.path(), f"--cluster={cluster}", "-o", bundle]
    done = complete(TOOLS / "dtf-compile", *files, *flags, "--cpu=native", "--explain")
    return read_plan(bundle, done.stdout, done.stderr)


def time_steps(workers: Workers, planned: Plan, feeds: str) -> float:
    command = [*workers.client, str(planned.bundle), feeds, f"--output={scratch('.npz')}"]
    # A shared machine is slower at times, so the best of three medians counts, as in a calibration.
    report = "".join(complete(*command, "--benchmark", "--steps=12").stderr for _ in range(3))
    # The tasks have forgotten their peaks, which a benchmark reports.
    complete(*command, "--steps=3")
    medians = re.findall(r"median ([\d.]+) (\w+)", report)
    return min(float(number) * SECONDS[unit] for number, unit in medians)


def time_tokens(workers: Workers, planned: Plan) -> float:
    entry, times = dtf.Session(workers.address).load(planned.bundle), []
    with entry.sequence() as sequence:
        for length in range(1, LENGTH + 1):
            mask = np.ones((1, length), np.int64)
            feeds = {"input_ids": [[7]], "attention_mask": mask, "position_ids": [[length - 1]]}
            start = time.perf_counter()
            sequence.run(feeds)
            times.append(time.perf_counter() - start)
    return statistics.median(times[-32:])


def main() -> int:
    with Workers() as workers:
        cluster = scratch(".json", workers.calibrate())
    print(f"{'':34}{'ms predicted':>13}{'measured':>9}{'error':>7}   MiB predicted/measured")
    verdicts = []
    for model in ENCODERS + QUANTIZED + DECODERS:
        if sys.argv[1:] and model.name not in sys.argv[1:]:
            continue
        np.savez(file := scratch(".npz"), **model.feeds)
        flags = [f"--feed={file}"] if model.feeds else DECODING
        for name, spreading in [("one task", []), ("two tasks", ["--auto-place=latency"])]:
            planned = plan_for(model, cluster, *flags, *spreading)
            with Workers(flags=["--weights-cache="]) as workers:
                seconds = (
                    time_steps(workers, planned, *flags)
                    if model.feeds
                    else time_tokens(workers, planned)
                )
                verdicts.append(planned.compare(f"{model.name}, {name}", seconds, workers.peaks()))
            planned.bundle.unlink()
    print(f"{sum(verdicts)} of {len(verdicts)} are within 20% in time and 10% in memory")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
