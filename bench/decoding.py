"""Times a language model's tokens on dtf and its peers, and on one and two tasks over gRPC."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from comparison.limits import Limits
from measuring import TOOLS
from onnx_models import DECODERS, Feeds
from planned_runs import Workers, call, scratch

os.environ["DTF_RUN"] = str(TOOLS / "dtf-run")
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))
import dtf  # noqa: E402

PROMPT, TOKENS, TURNS = 32, 96, 7
PAST = "past_key_values."
#: From the feeds of one sequence's next tokens to their logits.
Step = Callable[[Feeds], Any]


def on_onnxruntime(session: Any) -> Step:
    shapes = {x.name: x.shape for x in session.get_inputs() if x.name.startswith(PAST)}
    cache = {name: np.zeros((1, s[1], 0, s[3]), np.float32) for name, s in shapes.items()}
    fetches = ["logits", *(name.replace(PAST, "present.") for name in cache)]

    def step(feeds: Feeds) -> Any:
        logits, *grown = session.run(fetches, feeds | cache)
        cache.update(zip(shapes, grown, strict=True))
        return logits

    return step


def on_dtf(entry: dtf.Entry) -> Step:
    sequence = entry.sequence()
    return lambda feeds: sequence.run(feeds)["logits"]


def generate(step: Step, inputs: list[str]) -> tuple[float, Any]:
    """The tokens a second after the prompt, and the last logits."""

    def advance(first: int, end: int) -> Any:
        places = np.arange(first, end)[None]
        feeds = {"input_ids": places + 1000, "position_ids": places}
        feeds["attention_mask"] = np.ones((1, end), np.int64)
        return step({name: feeds[name] for name in inputs})

    advance(0, PROMPT)
    start = time.perf_counter()
    for at in range(PROMPT, PROMPT + TOKENS):
        logits = advance(at, at + 1)
    return TOKENS / (time.perf_counter() - start), logits


def rate_of_llama_cpp(gguf: Path) -> float:
    lengths = ["-p", "0", "-d", str(PROMPT), "-n", str(TOKENS)]
    report = json.loads(call("llama-bench", "-m", gguf, *lengths, "-r", "2", "-o", "json"))
    return float(report[0]["samples_ts"][-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="by default SmolLM2-135M in f32")
    parser.add_argument("--gguf", type=Path, help="the same weights, for llama-bench")
    flags = parser.parse_args()
    model = flags.model or DECODERS[0].path()
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model)
    inputs = [x.name for x in session.get_inputs() if not x.name.startswith(PAST)]
    _, wanted = generate(on_onnxruntime(session), inputs)

    with ExitStack() as cleanup:
        load = partial(dtf.Session.load, program=model, carry=f"present.*={PAST}*")
        workers = cleanup.enter_context(Workers(flags=["--transport=grpc"]))
        tasks, hardware = dtf.Session(workers.address), scratch(".json", workers.calibrate())
        engines = {
            "dtf": partial(on_dtf, load(dtf.Session())),
            "ONNX Runtime": partial(on_onnxruntime, session),
            "one task": partial(on_dtf, load(tasks)),
            "two tasks": partial(on_dtf, load(tasks, auto_place="latency", hardware=hardware)),
        }
        rates: dict[str, list[float]] = {}
        for _ in range(TURNS):
            for name, begin in engines.items():
                rate, logits = generate(begin(), inputs)
                assert np.linalg.norm(logits - wanted) < 0.1 * np.linalg.norm(wanted), name
                rates.setdefault(name, []).append(rate)
                # ONNX Runtime's threads spin for a while.
                time.sleep(0.2)
            if flags.gguf:
                rates.setdefault("llama.cpp", []).append(rate_of_llama_cpp(flags.gguf))
    print(Limits.measure())
    for name, turns in rates.items():
        print(f"{name:14}{statistics.median(turns):7.1f} tokens a second, at best {max(turns):.1f}")


if __name__ == "__main__":
    main()
