# Ops with random shapes, types and attributes, and their gradients, give what TensorFlow gives.
# REQUIRES: tensorflow
# RUN: %tensorflow %s
#
# A longer run: differential.py --rounds=N [--seed=FIRST] [CASE...]. With --record=FOLDER, each
# round's graph and results are kept there, for recorded-ops.py.

import argparse
import gzip
import os
import re
import sys
from collections import Counter
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")

import numpy as np
import tensorflow.compat.v1 as tf
from op_cases import CASES, REFUSALS, Draw
from recordings import differences
from tensorflow.python.framework.meta_graph import strip_graph_default_valued_attrs

# The kernels are the oracle, not what TensorFlow's optimizer would make of the graph.
CONFIG = tf.ConfigProto()
CONFIG.graph_options.place_pruned_graph = True
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0

MAX_ATTEMPTS = 10
NUDGED_RUNS = 6


def slack_of(value, nudged):
    """How far each element moves when the inputs are nudged. A jump to NaN or infinity earns none."""
    slack = np.zeros(value.shape)
    with np.errstate(invalid="ignore", divide="ignore"):
        for each in (each for each in nudged if each.shape == value.shape):
            slack = np.maximum(slack, np.nan_to_num(abs(each - value.astype(float)), posinf=0))
        # Powers of two keep a recording small.
        return np.exp2(np.round(np.log2(slack)))


def draw_case(seed, name, attempt):
    """Returns the case's graph, and its arrays as a recording has them."""
    draw = Draw(np.random.default_rng([seed, *name.encode(), *[attempt] * (attempt > 0)]))
    with tf.Graph().as_default() as graph, tf.name_scope(name):
        tensors, oracles = zip(*draw.outputs_of(CASES[name]), strict=True)
        with tf.Session(config=CONFIG) as session:
            feeds = [draw.feeds, *(draw.nudged_feeds() for _ in range(NUDGED_RUNS))]
            runs = [map(plain, session.run(oracles, each)) for each in feeds]
    arrays = {f"feed {tensor.name}": plain(value) for tensor, value in draw.feeds.items()}
    for tensor, value, *nudged in zip(tensors, *runs, strict=True):
        arrays[f"fetch {tensor.name}"] = value
        if value.dtype.kind == "f" and (slack := slack_of(value, nudged)).any():
            arrays[f"slack {tensor.name}"] = slack
    return graph.as_graph_def(), arrays


def draw_accepted(seed, name, refusals):
    """Draws again until TensorFlow accepts the case. A refusal that is not listed ends the test."""
    for attempt in range(MAX_ATTEMPTS):
        try:
            return draw_case(seed, name, attempt)
        except (tf.errors.OpError, ValueError, TypeError, LookupError) as error:
            reason = " ".join(str(error).split())
            if not any(re.search(each, reason) for each in REFUSALS.get(name, ())):
                sys.exit(f"seed {seed}: TensorFlow refused {name}, for no listed reason: {reason}")
            refusals[name] += 1
    sys.exit(f"seed {seed}: TensorFlow refused {name} {MAX_ATTEMPTS} times")


def record(seed, names, refusals):
    (tf.enable_control_flow_v2 if seed % 2 else tf.disable_control_flow_v2)()
    (tf.enable_resource_variables if seed % 2 else tf.disable_resource_variables)()
    meta, arrays = tf.MetaGraphDef(), {}
    for name in names:
        graph, own = draw_accepted(seed, name, refusals)
        meta.graph_def.MergeFrom(graph)
        arrays |= own
    if seed % 4 >= 2:
        strip_graph_default_valued_attrs(meta)
    return meta.graph_def.SerializeToString(), arrays


def plain(value):
    value = np.asarray(value)
    if value.dtype == tf.bfloat16.as_numpy_dtype:
        return value.astype(np.float32)
    return value.astype("S") if value.dtype == object else value


parser = argparse.ArgumentParser()
parser.add_argument("cases", nargs="*", default=list(CASES))
parser.add_argument("--rounds", type=int, default=2)
parser.add_argument("--seed", type=int, default=100)
parser.add_argument("--record", type=Path)
options = parser.parse_args()
tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)

refusals, failures = Counter(), 0
for seed in range(options.seed, options.seed + options.rounds):
    graph, arrays = record(seed, options.cases, refusals)
    if options.record:
        (options.record / f"ops-{seed}.pb.gz").write_bytes(gzip.compress(graph, mtime=0))
        np.savez_compressed(options.record / f"ops-{seed}.npz", **arrays)
    for problem in differences(graph, arrays):
        print(f"seed {seed}: {problem}", flush=True)
        failures += 1
compared = options.rounds * len(options.cases)
print(
    f"{compared} cases compared, {failures} differ; drawn again after a refusal: {dict(refusals)}"
)
sys.exit(failures > 0)
