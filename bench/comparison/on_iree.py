"""Compiles with IREE the StableHLO that JAX writes."""

from contextlib import ExitStack
from pathlib import Path

import jax
from iree import compiler, runtime

from .on_jax import Arrays, Function
from .ops import Array, Workload
from .peer import Program

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
]


def compile_text(text: str) -> bytes:
    try:
        flags = [*FLAGS, "--iree-opt-data-tiling"]
        return bytes(compiler.compile_str(text, input_type="stablehlo", extra_args=flags))
    except compiler.CompilerToolError:
        # Data tiling makes faster products, but fails on some that are fused with an update.
        return bytes(compiler.compile_str(text, input_type="stablehlo", extra_args=FLAGS))


def load(workload: Workload, folder: Path, cleanup: ExitStack) -> Program:
    function = Function(workload, folder)
    text = jax.jit(function.step).lower(*function.state, *function.inputs).as_text()
    code = compile_text(text)
    config = runtime.Config("local-task")
    main = runtime.load_vm_module(
        runtime.VmModule.copy_buffer(config.vm_instance, code), config
    ).main

    def run(*arrays: Array) -> Arrays:
        results = main(*arrays)
        return list(results) if isinstance(results, tuple) else [results]

    program = function.program(run, lambda array: runtime.asdevicearray(config.device, array))
    return Program(program.step, lambda: [result.to_host() for result in program.results()])
