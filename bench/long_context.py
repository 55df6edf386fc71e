"""Measures what long inputs cost: attention's memory, and a decoder's 2,000th token."""

import os
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from measuring import TOOLS, verdict
from onnx_models import DECODERS
from planned_runs import BYTES, SIZE, complete, scratch

os.environ["DTF_RUN"] = str(TOOLS / "dtf-run")
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))
import dtf  # noqa: E402

ATTENTION = """!t = tensor<1x8x8192x64xf32>
!scores = tensor<1x8x8192x8192xf32>
func.func @main(%q: !t, %k: !t, %v: !t) -> !t {
  %scores = dtf.matmul %q, %k transposed : (!t, !t) -> !scores
  %weights = dtf.softmax %scores : !scores
  %y = dtf.matmul %weights, %v : (!scores, !t) -> !t
  return %y : !t
}"""
# SmolLM2 has 30 layers, each with 3 groups of 64 keys and values.
CACHE_BYTES_PER_TOKEN = 30 * 2 * 3 * 64 * 4
SHORT, LONG = 50, 2000


def attention_megabytes() -> float:
    x = np.random.default_rng(0).standard_normal((1, 8, 8192, 64), np.float32)
    np.savez(feeds := scratch(".npz"), q=x, k=x, v=x)
    flags = [f"--feed={feeds}", f"--output={scratch('.npz')}", "--benchmark", "--steps=3"]
    report = complete(TOOLS / "dtf-run", scratch(".mlir", ATTENTION), *flags).stderr
    size, unit = re.findall(rf"peak memory of tensors: {SIZE}", report)[0]
    return float((float(size) * BYTES[unit] - 4 * x.nbytes) / 1e6)


def main() -> int:
    model = DECODERS[0].path()
    entry = dtf.Session().load(model, carry="present.*=past_key_values.*")
    sequences = {length: entry.sequence() for length in (SHORT, LONG)}

    def advance(length: int, first: int, end: int) -> float:
        places = np.arange(first, end)[None]
        mask = np.ones((1, end), np.int64)
        start = time.perf_counter()
        sequences[length].run({"input_ids": places, "position_ids": places, "attention_mask": mask})
        return time.perf_counter() - start

    for length in sequences:
        for first in range(0, length, 50):
            advance(length, first, first + 50)
    # They take turns, since the memory's bandwidth drifts.
    turns = [[advance(n, n + i, n + i + 1) for n in sequences] for i in range(60)]
    short, long = map(statistics.median, zip(*turns, strict=True))
    # At the rate at which the short one reads the weights, of which the table of words is not read.
    weights = model.stat().st_size - 49152 * 576 * 4
    explained = short * (1 + (LONG - SHORT) * CACHE_BYTES_PER_TOKEN / weights)
    print(f"a token after {SHORT} takes {1e3 * short:.1f} ms")
    verdicts = [
        verdict(f"one after {LONG}", 1e3 * long, round(1e3 * explained, 1), "ms"),
        verdict("attention at 8,192 tokens, beyond its operands", attention_megabytes(), 100, "MB"),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
