from pathlib import Path

import lit.formats

config.name = "dtf-unit"
config.test_format = lit.formats.GoogleTest(".", "-test")
config.test_source_root = str(Path(__file__).resolve().parents[2] / "build" / "test" / "unit")
config.test_exec_root = config.test_source_root
