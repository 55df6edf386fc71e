"""Times ONNX models on dtf, ONNX Runtime and OpenVINO, each called from Python on all cores."""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from comparison.limits import Limits
from measuring import TOOLS
from onnx_models import ENCODERS, QUANTIZED, Feeds, Model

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


def count_flops(model: Model) -> int:
    """Of its matmuls and convolutions, by the shapes in a profile of the unchanged graph."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = onnxruntime.InferenceSession(model.path(), options)
        session.run(None, model.feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    flops = 0
    for node in (event["args"] for event in events if "op_name" in event["args"]):
        if node["op_name"] not in ("Conv", "Gemm", "MatMul", "MatMulInteger"):
            continue
        inputs, outputs = (
            [shape for each in node[key] for shape in each.values()]
            for key in ("input_type_shape", "output_type_shape")
        )
        depth = math.prod(inputs[1][1:]) if node["op_name"] == "Conv" else inputs[0][-1]
        flops += 2 * depth * math.prod(outputs[0])
    return flops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = {model.name: model for model in ENCODERS + QUANTIZED}
    parser.add_argument("models", nargs="*", help=f"by default all of: {', '.join(known)}")
    names = parser.parse_args().models or list(known)
    if unknown := set(names) - set(known):
        parser.error(f"there is no model {min(unknown)}")
    limits = Limits.measure()
    print(limits)
    print(f"| ms | {' | '.join(ENGINES)} | The better peer over dtf | GFLOP | Share of FMA |")
    # Each turn has a new process, so that no other engine's threads are spinning.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for model in (known[name] for name in names):
            tolerance = 0.1 if model.name.endswith("_int8") else 1e-3
            turns = [
                [pool.submit(measure, x, model).result() for x in ENGINES] for _ in range(TURNS)
            ]
            (_, got), (_, wanted), _ = turns[0]
            error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
            if not error < tolerance:
                sys.exit(f"{model.name} differs from ONNX Runtime's result by {error:.2g}")
            best = np.min([[milliseconds for milliseconds, _ in turn] for turn in turns], 0)
            cells = [model.name, *(f"{x:.1f}" for x in best), f"{best[1:].min() / best[0]:.2f}"]
            flops = pool.submit(count_flops, model).result()
            cells += [
                f"{flops / 1e9:.1f}",
                f"{1e3 * flops / limits.flops_per_second / best[0]:.0%}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
