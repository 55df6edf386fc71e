# TensorFlow reads our checkpoints, and TensorBoard our event files.
# REQUIRES: tensorflow
# RUN: %tensorflow %s

from pathlib import Path

import numpy as np
import tensorflow as tf
from harness import Cluster, run, scratch, tool
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training import DATA, MODEL, folder, train, weights_in

train("--steps=30", "--summary-steps=10", f"--logdir={(logdir := folder())}")
assert tf.train.latest_checkpoint(logdir) == f"{logdir}/model.ckpt-30"
reader = tf.train.load_checkpoint(str(logdir))
np.testing.assert_array_equal(reader.get_tensor("w"), weights_in(logdir)["dense"])
assert reader.get_tensor("step") == reader.get_tensor("e/adam/steps") == 30

events = EventAccumulator(str(logdir / "localhost_0")).Reload()
assert [event.step for event in events.Scalars("loss")] == [0, 10, 20]
assert events.Scalars("loss")[0].value == run(MODEL, DATA, "--batch-size=4")["loss"]
assert events.Histograms("w")[0].histogram_value.num == 8
assert "product" in [node.name for node in events.Graph().node]

# A split variable and its slots are whole ones there.
flags = [DATA, "--batch-size=4", "--steps=30", f"--cluster={Cluster(ps=3, worker=1).file}"]
tool("dtf-run", MODEL, *flags, "--split-variables=0", f"--logdir={(split := folder())}")
parts = tf.train.load_checkpoint(str(split))
for name in "w", "e", "e/adam/mean":
    np.testing.assert_allclose(parts.get_tensor(name), reader.get_tensor(name), 1e-4, 1e-6)

# Slices, strings and a table survive the way there and back.
original = Path(__file__).parent.parent / "Import" / "Inputs" / "models" / "checkpoint"
flags = [
    "--clear-devices",
    "--fetch=found",
    f"--restore={original}",
    f"--logdir={(logdir := folder())}",
]
tool("dtf-run", f"{original}/model.meta", *flags)
theirs, ours = (tf.train.load_checkpoint(str(path)) for path in (original, logdir))
assert len(theirs.get_variable_to_shape_map()) == 5
for name in theirs.get_variable_to_shape_map():
    np.testing.assert_array_equal(ours.get_tensor(name), theirs.get_tensor(name))

# Slices are listed under keys whose encoding changes with their numbers' sizes.
sizes = [63, 1, 8127, 1, 1040383, 5]
starts = np.cumsum([0, *sizes])
parts = ", ".join(
    f'"{starts[-1]} {start},{size}"' for start, size in zip(starts, sizes, strict=False)
)
lines = [f"%v{i} = dtf.constant dense<{i}> : tensor<{size}xi8>" for i, size in enumerate(sizes)]
names = ", ".join(['"v"'] * len(sizes))
lines.append(
    f"dtf.save({', '.join(f'%v{i}' for i in range(len(sizes)))}) as [{names}] parts [{parts}] in %path"
    f" : ({', '.join(f'tensor<{size}xi8>' for size in sizes)})"
)
program = scratch(
    ".mlir", "func.func @main(%path: tensor<!dtf.string>) {\n" + "\n".join(lines) + "\nreturn\n}"
)
tool("dtf-run", program, f'--feed=path="{logdir}/sliced"')
np.testing.assert_array_equal(
    tf.train.load_variable(f"{logdir}/sliced", "v"), np.repeat(range(len(sizes)), sizes)
)
