# The examples are tests too.
from pathlib import Path

examples = Path(__file__).resolve().parent
lit_config.load_config(config, str(examples.parent / "test" / "lit.cfg.py"))
config.name = "dtf-examples"
# Those in folders are built and run by test/Packaging.
config.suffixes = [".mlir"]
config.test_source_root = str(examples)
config.test_exec_root += "/examples"
