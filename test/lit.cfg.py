import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import lit.formats

root = Path(__file__).resolve().parent.parent
build = root / "build"
helpers = root / "test" / "helpers"

config.name = "dtf"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".mlir", ".pbtxt", ".py", ".test"]
config.excludes = ["Inputs", "Long", "helpers", "lit.cfg.py"]
config.test_source_root = str(root / "test")
config.test_exec_root = str(build / "test" / "output")

folders = [build / "bin", build / "test", "/usr/lib/llvm-22/bin", os.environ["PATH"]]
# scripts/sanitize puts its own dtf-run and dtf-serve first.
if "runtime" in lit_config.params:
    folders.insert(0, lit_config.params["runtime"])
config.environment["PATH"] = os.pathsep.join(map(str, folders))
config.environment["CUDA_VISIBLE_DEVICES"] = ""
config.environment["PYTHONPATH"] = str(helpers)
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.environment["DTF_CACHE_DIR"] = ""

# The differential tests need a Python with TensorFlow: this one, or the one that the variable names.
if os.environ.get("DTF_TENSORFLOW_PYTHON") or importlib.util.find_spec("tensorflow"):
    config.available_features.add("tensorflow")

# Some tests need a second user, or namespaces of their own.
if os.geteuid() == 0:
    config.available_features.add("root")
if (
    subprocess.run("unshare --net --mount --uts true", shell=True, capture_output=True).returncode
    == 0
):
    config.available_features.add("namespaces")


def guide_with(python):
    """Follows a page of the manual, whose `python` is that one."""
    path = os.pathsep.join([str(Path(python).parent), config.environment["PATH"]])
    return f"env 'PATH={path}' PYTHONPATH={root / 'python'} {sys.executable} {helpers / 'guide.py'}"


config.substitutions += [
    ("%guide", guide_with(build / "onnx-oracle/bin/python")),
    ("%tensorflow_guide", guide_with(os.environ.get("DTF_TENSORFLOW_PYTHON", sys.executable))),
    ("%tensorflow", os.environ.get("DTF_TENSORFLOW_PYTHON", sys.executable)),
    ("%onnx", str(build / "onnx-oracle/bin/python")),
    ("%python", sys.executable),
    ("%cluster", f"{sys.executable} {helpers / 'harness.py'}"),
    ("%build", str(build)),
]
