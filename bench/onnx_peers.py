"""Times ONNX models on dtf, ONNX Runtime and OpenVINO, each called from Python on all cores."""

import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from measuring import TOOLS
from onnx_models import ENCODERS, MINILM_INT8, Feeds, Model

ENGINES = ["dtf", "ONNX Runtime", "OpenVINO"]
TURNS, SECONDS = 3, 1.0


def load(engine: str, path: Path) -> Callable[[Feeds], Any]:
    if engine == "ONNX Runtime":
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        session = onnxruntime.InferenceSession(path)
        return lambda feeds: session.run(None, feeds)[0]
    if engine == "OpenVINO":
        # Without this module it sends no reports of its use.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
        request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
        return lambda feeds: request.infer(feeds, share_outputs=True)[0]
    os.environ["DTF_RUN"] = str(TOOLS / "dtf-run")
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))
    import dtf

    entry = dtf.Session().load(path)
    return lambda feeds: next(iter(entry.run(feeds).values()))


def measure(engine: str, model: Model) -> tuple[float, Any]:
    """The median in milliseconds, and the first output."""
    run = load(engine, model.path())
    result = np.array(run(model.feeds))
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < 7:
        start = time.perf_counter()
        run(model.feeds)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[2:]), result


def main() -> None:
    print(f"| ms | {' | '.join(ENGINES)} | The better peer over dtf |")
    # Each turn has a new process, so that no other engine's threads are spinning.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for model in [*ENCODERS, MINILM_INT8]:
            turns = [[pool.apply(measure, (x, model)) for x in ENGINES] for _ in range(TURNS)]
            (_, got), (_, wanted), _ = turns[0]
            error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
            if not error < (0.1 if model is MINILM_INT8 else 1e-3):
                sys.exit(f"{model.name} differs from ONNX Runtime's result by {error:.2g}")
            best = np.min([[milliseconds for milliseconds, _ in turn] for turn in turns], 0)
            cells = [model.name, *(f"{x:.1f}" for x in best), f"{best[1:].min() / best[0]:.2f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
