# dtf.minimize follows each optimizer's textbook rule, densely and on gathered rows, on a ps.
# RUN: %python %s

import numpy as np
from harness import Cluster, run, scratch

RATE, STEPS = 0.1, 4
START = np.array([[1, -2], [0.5, 3], [-1, 0.25]])
PROGRAM = """
!w = tensor<3x2xf64>
!s = tensor<f64>
func.func @init() {{
  %dense = dtf.variable "dense{name}" : !w
  %sparse = dtf.variable "sparse{name}" : !w
  %step = dtf.variable "step{name}" : tensor<i64>
  %start = dtf.constant dense<{start}> : !w
  %zero = dtf.constant dense<0> : tensor<i64>
  dtf.assign %dense, %start : !w
  dtf.assign %sparse, %start : !w
  dtf.assign %step, %zero : tensor<i64>
  return
}}
func.func @main() -> (!w, !w, tensor<i64>) {{
  %dense = dtf.variable "dense{name}" : !w
  %sparse = dtf.variable "sparse{name}" : !w
  %step = dtf.variable "step{name}" : tensor<i64>
  %d:2 = dtf.read %dense : !w
  %t:2 = dtf.read %sparse : !w
  // Rows 2, 0 and 2 in the first step, and each one further on in the next.
  %first = dtf.constant dense<[2, 0, 2]> : tensor<3xi64>
  %three = dtf.constant dense<3> : tensor<i64>
  %now:2 = dtf.read %step : tensor<i64>
  %moved = dtf.add %first, %now : (tensor<3xi64>, tensor<i64>) -> tensor<3xi64>
  %ids = dtf.rem %moved, %three : (tensor<3xi64>, tensor<i64>) -> tensor<3xi64>
  %rows = dtf.gather %t[%ids] axis 0 : (!w, tensor<3xi64>) -> !w
  %both = dtf.concat %d, %rows axis 0 : (!w, !w) -> tensor<6x2xf64>
  %loss = dtf.mul %both, %both : tensor<6x2xf64>
  %rate = dtf.constant dense<{rate}> : !s
  dtf.minimize %loss by {optimizer}(%rate{settings}) counting %step : tensor<6x2xf64>, !s
  %new_dense:2 = dtf.read %dense : !w
  %new_sparse:2 = dtf.read %sparse : !w
  %steps:2 = dtf.read %step : tensor<i64>
  return %new_dense, %new_sparse, %steps : !w, !w, tensor<i64>
}}
"""


def sgd(w, g, t):
    return (w - RATE * g,)


def momentum(w, g, t, v=0):
    v = 0.5 * v + g
    return w - RATE * v, v


def nesterov(w, g, t, v=0):
    v = 0.9 * v + g
    return w - RATE * (g + 0.9 * v), v


def adam(w, g, t, m=0, v=0):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return w - RATE * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * m / (np.sqrt(v) + 1e-8), m, v


def adagrad(w, g, t, n=0.1):
    return w - RATE * g / np.sqrt(n + g * g), n + g * g


def adadelta(w, g, t, n=0, u=0):
    n = 0.95 * n + 0.05 * g * g
    change = np.sqrt((u + 1e-8) / (n + 1e-8)) * g
    return w - RATE * change, n, 0.95 * u + 0.05 * change * change


def rmsprop(w, g, t, n=1, v=0):
    n = 0.9 * n + 0.1 * g * g
    v = 0.5 * v + RATE * g / np.sqrt(n + 1e-10)
    return w - v, n, v


def ftrl(w, g, t, n=0.1, z=0):
    z = z + g - ((n + g * g) ** 0.4 - n**0.4) / RATE * w
    n = n + g * g
    return np.where(abs(z) > 0.5, (np.sign(z) * 0.5 - z) / (n**0.4 / RATE + 2 * 0.25), 0), n, z


def lazy_adam(*arguments):
    return adam(*arguments)


def follow(rule, w, uses):
    """As in TensorFlow, only Adam moves a row that has no gradient."""
    slots = ()
    for t in range(1, STEPS + 1):
        if uses[t - 1] or rule is adam:
            w, *slots = rule(w, 2 * w * uses[t - 1], t, *slots)
    return w


SETTINGS = {
    momentum: "momentum = 0.5",
    lazy_adam: "lazy = true",
    rmsprop: "momentum = 0.5",
    ftrl: "l1 = 0.5, l2 = 0.25, rate_power = -0.4",
}
with Cluster(ps=2, worker=1) as cluster:
    cluster.start_all()
    for rule in (sgd, momentum, nesterov, adam, lazy_adam, adagrad, adadelta, rmsprop, ftrl):
        settings = f", {{{SETTINGS[rule]}}}" if rule in SETTINGS else ""
        program = scratch(
            ".mlir",
            PROGRAM.format(
                name=rule.__name__,
                optimizer=rule.__name__.removeprefix("lazy_"),
                start=START.tolist(),
                rate=RATE,
                settings=settings,
            ),
        )
        results = run(
            program,
            cluster.connect(),
            "--init=init",
            "--replica-setter=round-robin",
            f"--steps={STEPS}",
        )
        uses = np.array([np.roll([1, 0, 2], step) for step in range(STEPS)])
        sparse = [follow(rule, row, uses[:, index]) for index, row in enumerate(START)]
        np.testing.assert_allclose(
            results["new_dense"], follow(rule, START, [1] * STEPS), 1e-9, err_msg=rule.__name__
        )
        np.testing.assert_allclose(results["new_sparse"], sparse, 1e-9, err_msg=rule.__name__)
        assert results["steps"] == STEPS


def limited(g, norm):
    return g * min(1, norm / np.linalg.norm(g))


def common_steps(rates, clip=lambda both: both, decay=0.0):
    both = np.array([START, START])
    for step, share in enumerate(rates):
        uses = np.array([[1] * 3, np.roll([1, 0, 2], step)])[..., None]
        both = both * (1 - RATE * share * decay * (uses > 0)) - RATE * share * clip(2 * both * uses)
    return both


ONES = [1] * STEPS
COMMON = {
    "clip_value = 1.5": common_steps(ONES, lambda g: g.clip(-1.5, 1.5)),
    "clip_norm = 2": common_steps(ONES, lambda g: np.array([limited(each, 2) for each in g])),
    "global_clip_norm = 2.0, weight_decay = 0.5": common_steps(ONES, lambda g: limited(g, 2), 0.5),
    "warmup_steps = 2": common_steps([0, 0.5, 1, 1]),
    'schedule = "linear", decay_steps = 2, decay_to = 0.2': common_steps([1, 0.6, 0.2, 0.2]),
    'schedule = "cosine", decay_steps = 3, warmup_steps = 1': common_steps([0, 1, 0.75, 0.25]),
    'schedule = "exponential", decay_steps = 2, decay_to = 0.25': common_steps(
        [1, 0.5, 0.25, 0.125]
    ),
    'schedule = "exponential", decay_steps = 2, decay_to = 0.5, staircase = true': common_steps(
        [1, 1, 0.5, 0.5]
    ),
}


def results_with(optimizer, settings, *flags):
    text = PROGRAM.format(
        name="", optimizer=optimizer, start=START.tolist(), rate=RATE, settings=f", {{{settings}}}"
    )
    results = run(scratch(".mlir", text), f"--steps={STEPS}", *flags)
    return results["new_dense"], results["new_sparse"]


for settings, wanted in COMMON.items():
    np.testing.assert_allclose(results_with("sgd", settings), wanted, 1e-9, err_msg=settings)

# Workers with the same data act as one, whichever way their updates are synchronised.
for settings in (
    "clip_norm = 2, weight_decay = 0.1",
    "global_clip_norm = 2, warmup_steps = 2, weight_decay = 0.1",
):
    workers = (
        f"--cluster={Cluster(ps=2, worker=2).file}",
        "--replica-setter=round-robin",
        "--sync-replicas",
    )
    np.testing.assert_allclose(
        results_with("adam", settings, *workers), results_with("adam", settings), 1e-9
    )
