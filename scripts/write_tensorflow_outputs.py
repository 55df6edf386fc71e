"""Rewrites lib/Import/TensorFlow/OutputTable.inc from the op registry of this Python's TensorFlow.

--check only tests that the table has what the registry says of each op that it lists.
"""

import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as library

TABLE = Path(__file__).resolve().parent.parent / "lib/Import/TensorFlow/OutputTable.inc"
NOTICE = (
    "// scripts/write_tensorflow_outputs.py generates this file. Outputs.cpp explains its form.\n"
)


def describe(op: Any) -> str:
    defaults = {each.name: each.default_value for each in op.attr if each.HasField("default_value")}

    def attribute(name: str, field: str) -> str:
        return f"{name}={getattr(defaults[name], field)}" if name in defaults else name

    def output(each: Any) -> str:
        name = f"{each.name}:" if len(op.output_arg) > 1 else ""
        count = f"{attribute(each.number_attr, 'i')}*" if each.number_attr else ""
        if each.type_list_attr:
            return f"{name}[{each.type_list_attr}]"
        return f"{name}{count}{attribute(each.type_attr, 'type') or each.type}"

    return " ".join(map(output, op.output_arg))


def registered() -> dict[str, str]:
    ops = op_def_pb2.OpList.FromString(library.TF_GetBuffer(library.TF_GetAllOpList())).op
    return {op.name: describe(op) for op in ops if op.output_arg and not op.name.startswith("_")}


def listed() -> dict[str, str]:
    rows = re.findall(r'\{((?:"[^"]*"\s*)+),\s*"([^"]*)"\}', TABLE.read_text())
    return {op: outputs for ops, outputs in rows for op in re.findall(r"\w+", ops)}


def main() -> int:
    ops = registered()
    if "--check" in sys.argv:
        stale = sorted(op for op, outputs in listed().items() if ops.get(op, outputs) != outputs)
        print(*stale)
        return int(bool(stale) or not listed())
    groups = defaultdict(list)
    for op in sorted(ops):
        groups[ops[op]].append(op)
    rows = (
        '{"' + ' "\n "'.join(textwrap.wrap(" ".join(names), 95)) + f'", "{outputs}"}},\n'
        for outputs, names in groups.items()
    )
    TABLE.write_text(NOTICE + "".join(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
