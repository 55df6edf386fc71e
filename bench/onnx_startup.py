"""Times BERT from its file to its first result: compiling, from the cache, and on ONNX Runtime."""

import os
import statistics
import subprocess
import sys
import tempfile

import numpy as np
from measuring import TOOLS, median_seconds, verdict
from onnx_models import BERT

# Only what follows the imports is timed, while dtf-run is timed as a whole process.
PEER = """
import sys, time, numpy, onnxruntime
onnxruntime.disable_telemetry_events()
start = time.perf_counter()
onnxruntime.InferenceSession(sys.argv[1]).run(None, dict(numpy.load(sys.argv[2])))
print(time.perf_counter() - start)
"""


def main() -> int:
    model = str(BERT.path())
    with tempfile.TemporaryDirectory() as folder:
        np.savez(feeds := f"{folder}/feeds.npz", **BERT.feeds)
        command = [str(TOOLS / "dtf-run"), model, f"--feed={feeds}", f"--output={folder}/out.npz"]
        os.environ["DTF_CACHE_DIR"] = ""
        cold, _ = median_seconds(*command, repeats=3)
        os.environ["DTF_CACHE_DIR"] = f"{folder}/cache"
        median_seconds(*command, repeats=1)
        warm, _ = median_seconds(*command)
        peer = statistics.median(
            float(subprocess.check_output([sys.executable, "-c", PEER, model, feeds]))
            for _ in range(5)
        )
    verdicts = [
        verdict("compiling, and the first result", cold, 10, "s"),
        verdict("from the cache, against ONNX Runtime's time", warm, round(peer, 3), "s"),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
