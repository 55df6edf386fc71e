"""Packs one case: its program, feeds and bundles, and the CPU's results."""

import gzip
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from .cases import CASES, Case
from .checking.comparing import TOLERANCES, without_device
from .checking.plan import PackedCase, Timed
from .stamps import digest, identity, refresh
from .workloads import WORKLOADS
from .writing import Model


class ToolFailed(Exception):
    pass


def compiler_digest(tools: Path) -> str:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return digest(
        (tools / "dtf-compile").read_bytes(),
        (tools.parent / "lib/libdtf-compiler.so").read_bytes(),
        identity(toolkit / "bin/ptxas"),
        identity(toolkit / "nvvm/libdevice/libdevice.10.bc"),
    )


def cluster_for(case: Case) -> str:
    if case.tasks == 1:
        return json.dumps({"localhost": [{"gpus": case.gpus}]})
    # A bundle's addresses are bound when it runs.
    tasks = [{"host": f"127.0.0.1:{task + 1}", "gpus": case.gpus} for task in range(case.tasks)]
    return json.dumps({"worker": tasks})


@dataclass
class CasePacker:
    tools: Path
    folder: Path
    compiler: str
    architectures: list[str]
    is_small: bool
    # The cases for which each was done.
    compiled: set[str] = field(default_factory=set)
    computed: set[str] = field(default_factory=set)

    def tool(self, scratch: Path, name: str, *arguments: object, status: int = 0) -> str:
        done = subprocess.run(
            [self.tools / name, "program.mlir", *map(str, arguments)],
            cwd=scratch,
            env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "DTF_CACHE_DIR": ""},
            capture_output=True,
            text=True,
        )
        if done.returncode != status:
            raise ToolFailed(f"{name} gave {done.returncode}:\n{done.stderr[:2000]}")
        return done.stderr

    def describe(self, name: str) -> tuple[Case, Timed | None]:
        if name in CASES:
            return CASES[name], None
        workload = WORKLOADS[name]
        sizes = workload.small if self.is_small else workload.full
        case = Case(lambda model, _: workload.build(model, sizes), also_as_ptx=workload.also_as_ptx)
        return case, Timed(workload.build.__name__, sizes, self.is_small)

    def pack(self, name: str) -> None:
        (place := self.folder / "cases" / name).mkdir(parents=True, exist_ok=True)
        # Until the end, the files here may not belong together.
        (place / "case.json").unlink(missing_ok=True)
        case, timed = self.describe(name)
        case.build(model := Model(), model.step)
        text = str(model).encode()
        program = digest(text)
        arrays = model.step.feeds
        feeds = digest(*(part for x in arrays.values() for part in (x.shape, x.dtype, x.tobytes())))
        refresh(
            place / "program.mlir.gz", program, lambda to: to.write_bytes(gzip.compress(text, 3))
        )
        refresh(place / "feeds.npz", feeds, lambda to: np.savez_compressed(to, **arrays))

        with tempfile.TemporaryDirectory() as parent:
            (scratch := Path(parent, name)).mkdir()
            (scratch / "program.mlir").write_bytes(text)
            for bundle in ["cubins"] + ["ptx"] * case.also_as_ptx:
                # dtf-run makes its PTX for the default architectures, whatever the GPU is.
                wanted = [f"--gpu-arch={each}" for each in self.architectures]
                flags = [*case.flags, *(["--cubins=false"] if bundle == "ptx" else wanted)]
                sources = digest(program, cluster_for(case), flags, self.compiler)
                make = partial(self.compile, scratch, case, flags)
                if refresh(place / f"{bundle}.dtfb.gz", sources, make):
                    self.compiled.add(name)

            # Steps that change no state all give the same, and the CPU is slow at the large ones.
            steps = 1 if timed and not timed.is_training else case.steps
            expected = place / ("error.txt" if case.must_fail else "expected.npz")
            make = partial(self.compute, scratch, case, steps)
            if refresh(expected, digest(program, feeds, steps), make):
                self.computed.add(name)

        PackedCase(
            name=name,
            compiler=self.compiler,
            steps=case.steps,
            gpus=case.gpus,
            tasks=case.tasks,
            error=expected.read_text() if case.must_fail else "",
            tolerances={
                x.name: model.step.tolerances.get(x.name, TOLERANCES.get(x.element, 0))
                for x in model.step.results
            },
            has_ptx_bundle=case.also_as_ptx,
            convolves=case.uses_cudnn and bool(re.search(rb"= dtf\.conv ", text)),
            sanitizers=list(case.sanitizers),
            timed=timed,
        ).save(place / "case.json")

    def compile(self, scratch: Path, case: Case, flags: list[str], to: Path) -> None:
        (scratch / "cluster.json").write_text(cluster_for(case))
        flags = [*flags, "--cluster=cluster.json", "--cpu=portable"]
        self.tool(scratch, "dtf-compile", *flags, "-o", "bundle.dtfb")
        to.write_bytes(gzip.compress((scratch / "bundle.dtfb").read_bytes(), 3))

    def compute(self, scratch: Path, case: Case, steps: int, to: Path) -> None:
        flags = ["--clear-devices", f"--steps={steps}", f"--feed={to.with_name('feeds.npz')}"]
        if case.must_fail:
            to.write_text(without_device(self.tool(scratch, "dtf-run", *flags, status=1)))
        else:
            self.tool(scratch, "dtf-run", *flags, "--output=results.npz")
            with np.load(scratch / "results.npz") as results:
                np.savez_compressed(to, **results)
