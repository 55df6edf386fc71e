"""Times products and convolutions of many shapes, on dtf and on its peers."""

import argparse
import statistics
import sys
from contextlib import ExitStack

from comparison.engines import add_flags, chosen, race, start_peers
from comparison.shapes import SHAPES

LEAST_RATIO = 0.85


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    # For a single op, torch.compile and TensorFlow's XLA call the libraries that these do.
    add_flags(parser, ["tensorflow+onednn", "jax", "pytorch", "onnxruntime"], seconds=0.15)
    flags = parser.parse_args()
    ratios = {}
    print(f"{'':40}{'dtf, us':>11}{'GFLOP/s':>9}{'peer, us':>11}{'ratio':>7}  best peer")
    with ExitStack() as cleanup:
        peers = start_peers(flags, cleanup)
        for name, workload in chosen(SHAPES, flags).items():
            times = race(name, workload, peers, flags)
            ours = times.pop("dtf")
            best = min(times, key=times.__getitem__)
            ratios[name] = times[best] / ours
            print(
                f"{name:40}{ours * 1e6:11.1f}{workload.flops / ours / 1e9:9.1f}"
                f"{times[best] * 1e6:11.1f}{ratios[name]:7.2f}  {best}",
                flush=True,
            )
    worst = min(ratios, key=ratios.__getitem__)
    print(
        f"{len(ratios)} shapes: dtf leads in {sum(ratio > 1 for ratio in ratios.values())}, the "
        f"geometric mean is {statistics.geometric_mean(ratios.values()):.2f}, and the lowest is "
        f"{ratios[worst]:.2f} (limit {LEAST_RATIO}) for {worst}"
    )
    return 0 if ratios[worst] >= LEAST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
