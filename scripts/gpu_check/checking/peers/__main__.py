"""The process of one peer. It prints a line of JSON for each thing that it does, as it goes."""

import argparse
import json
from pathlib import Path

from ..plan import Plan, Timed
from .measuring import Peer


def say(**fields: object) -> None:
    print("peer:", json.dumps(fields), flush=True)


def open_peer(side: str, on_gpu: bool, cublas: str) -> Peer:
    # Each of these imports takes seconds, and may fail.
    if side == "bare":
        from .bare import Bare

        return Bare(cublas)
    if side == "jax":
        from .on_jax import Jax

        return Jax(on_gpu)
    from .on_torch import Torch

    return Torch(on_gpu, compiles=side == "compiled")


def warm(workloads: list[Timed], on_gpu: bool) -> None:
    from .on_torch import Torch

    peer = Torch(on_gpu, compiles=True)
    for timed in workloads:
        peer.warm(timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["bare", "torch", "compiled", "jax", "warm"])
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--cublas", default="")
    arguments = parser.parse_args()
    cases = Plan(Path(__file__).parents[2]).cases
    workloads = {name: timed for name in arguments.workloads if (timed := cases[name].timed)}
    if arguments.side == "warm":
        return warm(list(workloads.values()), not arguments.cpu)

    peer = open_peer(arguments.side, not arguments.cpu, arguments.cublas)
    say(event="ready")
    for name, timed in workloads.items():
        for column, stretches in peer.measure(timed):
            say(event="times", name=name, column=column, stretches=stretches)
        say(event="done", name=name, method=peer.method)


main()
