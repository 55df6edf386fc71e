# Ops with random shapes, types and attributes, and their gradients, give what TensorFlow gives.
# REQUIRES: tensorflow
# RUN: %tensorflow %s
#
# A longer run: differential.py --rounds=N [--seed=FIRST] [CASE...]. With --record=FOLDER, each
# round's graph and results are kept there, for recorded-ops.py.

import argparse
import gzip
import os
import sys
from collections import Counter
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")

import numpy as np
import tensorflow.compat.v1 as tf
from op_cases import CASES, Draw
from recordings import differences
from tensorflow.python.framework.meta_graph import strip_graph_default_valued_attrs

# The kernels are the oracle, not what TensorFlow's optimizer would make of the graph.
CONFIG = tf.ConfigProto()
CONFIG.graph_options.place_pruned_graph = True
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0


def draw_case(seed, name):
    """Returns the case's graph, and its feeds and results by name."""
    draw = Draw(np.random.default_rng([seed, *name.encode()]))
    with tf.Graph().as_default() as graph, tf.name_scope(name):
        tensors, oracles = zip(*draw.outputs_of(CASES[name]), strict=True)
        with tf.Session(config=CONFIG) as session:
            values = session.run(oracles, draw.feeds)
    arrays = {f"feed {tensor.name}": value for tensor, value in draw.feeds.items()}
    arrays |= {f"fetch {tensor.name}": x for tensor, x in zip(tensors, values, strict=True)}
    return graph.as_graph_def(), {key: plain(value) for key, value in arrays.items()}


def record(seed, names, refused):
    (tf.enable_control_flow_v2 if seed % 2 else tf.disable_control_flow_v2)()
    (tf.enable_resource_variables if seed % 2 else tf.disable_resource_variables)()
    meta, arrays = tf.MetaGraphDef(), {}
    for name in names:
        try:
            graph, own = draw_case(seed, name)
        except (tf.errors.OpError, ValueError, TypeError, LookupError) as error:
            # TensorFlow lacks kernels and gradients for some types, and refuses some sizes.
            refused[name] = " ".join(str(error).split())[-300:]
            continue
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
parser.add_argument("--verbose", action="store_true", help="say why TensorFlow refused a case")
options = parser.parse_args()
tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)

refusals, failures = Counter(), 0
for seed in range(options.seed, options.seed + options.rounds):
    refused = {}
    graph, arrays = record(seed, options.cases, refused)
    refusals.update(list(refused))
    for name, reason in refused.items() if options.verbose else ():
        print(f"seed {seed}: TensorFlow refused {name}: {reason}")
    if options.record:
        (options.record / f"ops-{seed}.pb.gz").write_bytes(gzip.compress(graph, mtime=0))
        np.savez_compressed(options.record / f"ops-{seed}.npz", **arrays)
    for problem in differences(graph, arrays):
        print(f"seed {seed}: {problem}", flush=True)
        failures += 1
drawn = options.rounds * len(options.cases)
print(
    f"{drawn} cases drawn, {failures} differ; TensorFlow refused {refusals.total()}: {dict(refusals)}"
)
sys.exit(failures > 0 or refusals.total() > drawn / 4)
