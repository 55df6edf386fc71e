# cuBLAS, ptxas and libdevice are found wherever users install them.
# RUN: %python %s

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from harness import assert_mentions, scratch, tool
from standin import report_of

STANDIN, TOOLKIT = Path(os.environ["LD_LIBRARY_PATH"]), Path(os.environ["CUDA_HOME"])
# The tangent needs libdevice.
PROGRAM = scratch(
    ".mlir",
    """!m = tensor<4x4xf32>
    func.func @main(%x: !m) -> !m {
      %square = dtf.matmul %x, %x on "/gpu:0" : !m
      %y = dtf.tan %square on "/gpu:0" : !m
      return %y : !m
    }""",
)
FEED = f"--feed=x={[[0.5] * 4] * 4}"
PACKAGES = "lib/python3.12/site-packages"


def install(library_folder, compiler_folder):
    library_folder.mkdir(parents=True)
    shutil.copy(STANDIN / "libcublasLt.so.13", library_folder)
    (compiler_folder / "bin").mkdir(parents=True, exist_ok=True)
    (compiler_folder / "bin/ptxas").symlink_to(TOOLKIT / "bin/ptxas")
    (compiler_folder / "nvvm").symlink_to(TOOLKIT / "nvvm")


def check(library_folder, run="dtf-run", **variables):
    with mock.patch.dict(os.environ, {**BARE, **variables}):
        os.environ["PATH"] = f"{Path(shutil.which(run)).parent}:{os.environ['PATH']}"
        tool("dtf-compile", PROGRAM, "--gpu-arch=sm_90", "-o", bundle := scratch(".dtfb"))
        report = report_of(bundle, FEED)
    assert Path(report["cublas"]).parent == library_folder, report
    # The stand-in runs no cubin, and the report says so.
    (module,) = report["modules"]
    assert module["code"] == "compute_90"
    assert_mentions(module["refused"][0], "sm_90", "NO_BINARY_FOR_GPU")


with tempfile.TemporaryDirectory(suffix=" [a*]") as name:
    root = Path(name).resolve()
    (root / "driver").mkdir()
    (root / "driver/libcuda.so.1").symlink_to(STANDIN / "libcuda.so.1")
    BARE = {"LD_LIBRARY_PATH": str(root / "driver"), "CUDA_HOME": str(root / "absent")}

    install(root / "toolkit/lib64", root / "toolkit")
    check(root / "toolkit/lib64", CUDA_HOME=str(root / "toolkit"))
    install(root / "conda/lib", root / "conda")
    check(root / "conda/lib", CONDA_PREFIX=str(root / "conda"))

    # The wheels of CUDA 13 share a folder, and those of 12 have one each.
    wheels = root / "venv" / PACKAGES / "nvidia"
    install(wheels / "cu13/lib", wheels / "cu13")
    check(wheels / "cu13/lib", VIRTUAL_ENV=str(root / "venv"))
    check(root / "toolkit/lib64", VIRTUAL_ENV=str(root / "venv"), CUDA_HOME=str(root / "toolkit"))
    (root / "venv/bin").mkdir()
    (root / "venv/bin/python3").touch()
    check(wheels / "cu13/lib", PATH=f"{root}/venv/bin:{os.environ['PATH']}")
    wheels = root / "home/.local" / PACKAGES / "nvidia"
    install(wheels / "cublas/lib", wheels / "cuda_nvcc")
    check(wheels / "cublas/lib", HOME=str(root / "home"))
    check(wheels / "cublas/lib", PYTHONPATH=str(wheels.parent))

    # dtf's own wheel finds its neighbours, even if their environment is not active.
    own = wheels.parent / "dtf"
    built = Path(shutil.which("dtf-run")).parents[1] / "test/installed"
    for part in ("bin/dtf-run", "bin/dtf-compile", "lib/libdtf-compiler.so"):
        (own / part).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(built / part, own / part)
    check(wheels / "cublas/lib", run=own / "bin/dtf-run")
